# Does pooling across subjects beat fitting each subject alone?
seed: 2026
model: mixture2p
truth:
  kappa: {value: 8, sd: 0.3}
  thetat: {value: 0.75, sd: 0.5}
fit: {ml: true}
grid:
  n_subjects: 40
  n_trials: [25, 50, 100]
replications: 20
