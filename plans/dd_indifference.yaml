# How many subjects does it take to detect a doubling of the discount rate with 80% power?
seed: 2026
model: {name: dd_indifference, equation: mazur, family: beta}
trials: {x: [7, 30, 180, 365, 730, 1460, 2920]}   # delays in days, each asked once
conditions:
  group: {levels: [control, patient], between: true}
truth:
  k: {value: 0.01, sd: 0.6}   # the SD is of log k; many samples are more varied than this
  k[patient]: {value: 0.02}
  phi: {value: 10}
effects:
  doubling: {of: k, group: [-1, 1]}
targets:
  - {term: doubling, power: 0.8, direction: positive}
grid:
  n_subjects: [20, 32, 48]    # in all: half of them per group
replications: 40
