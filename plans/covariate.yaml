# How many subjects detect a correlation of 0.3 between capacity and a questionnaire score?
seed: 2026
model: mixture2p
covariates:
  anxiety: {mean: 0, sd: 1, reliability: 0.8}
correlations:
  thetat ~ anxiety: 0.3
fit: {joint: true, two_step: false}
targets:
  - {term: thetat ~ anxiety, power: 0.8}
grid:
  n_subjects: [80, 160, 240]
  n_trials: 100
replications: 40
