# How well is the two-component mixture model recovered, and how many trials does a study need?
seed: 2026
model: mixture2p
truth:
  kappa: {value: 8, sd: 0.3} # value: natural scale; sd: between subjects, link scale
  thetat: {value: 0.75, sd: 0.5}
grid:
  n_subjects: [20, 50]
  n_trials: [30, 100, 300]
replications: 16
targets:
  - {term: kappa, r_low: 0.8}
  - {term: thetat, r_low: 0.8}
