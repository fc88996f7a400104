# How do three estimators recover correlations between parameters, and with a covariate?
seed: 2026
model: mixture2p
conditions:
  task: {levels: [1, 2]}
covariates:
  G: {mean: 0, sd: 1}
truth:
  kappa[1]: {value: 8, sd: 0.3}
  kappa[2]: {value: 8, sd: 0.3}
  thetat[1]: {value: 0.75, sd: 0.5}
  thetat[2]: {value: 0.75, sd: 0.5}
loadings: # the square root of 0.7, so that a parameter correlates 0.7 across tasks
  precision: {kappa: 0.83666}
  capacity: {thetat: 0.83666}
  ability: {G: 1}
grid:
  - n_subjects: 100
    n_trials: 100
    precision ~ capacity: 0
    precision ~ ability: 0
    capacity ~ ability: 0
    fit.correlated: [none, all]
  - n_subjects: 100
    n_trials: 100
    precision ~ capacity: 0.5
    precision ~ ability: 0.5
    capacity ~ ability: 0.5
    fit.correlated: [none, all]
replications: 20
