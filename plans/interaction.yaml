# How many subjects detect that precision falls faster with set size in patients?
seed: 2026
model: mixture2p
conditions:
  set_size: {levels: [2, 4, 6]}
  group: {levels: [control, patient], between: true}
truth:
  kappa: {value: 8, sd: 0.3, within_r: 0.7}
  kappa[6]: {value: 6}
  kappa[6,patient]: {value: 4.5}
  thetat: {value: 0.75, sd: 0.5}
effects:
  slope_gap: {of: kappa, set_size: [-1, 0, 1], group: [-1, 1]}
targets:
  - {term: slope_gap, power: 0.8, direction: negative}
grid:
  n_subjects: [30, 60, 90]
  n_trials: 100
replications: 40
