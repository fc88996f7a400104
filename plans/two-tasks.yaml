# Each subject does two tasks. Are the task effects, and the people's differences in them, recovered?
seed: 2026
model: mixture2p
conditions:
  task: {levels: [1, 2]}
truth:
  kappa: {sd: 0.3, within_r: 0.7}
  kappa[1]: {value: 8}
  kappa[2]: {value: 4}
  thetat: {sd: 0.5, within_r: 0.7}
  thetat[1]: {value: 0.8}
  thetat[2]: {value: 0.6}
fit: {coding: contrast, correlated: all}
grid:
  n_subjects: [40, 100]
  n_trials: 100
replications: 10
