# Strength and precision trade off in this model. How many trials tell them apart?
seed: 2026
model: sdm
truth:                                  # value: natural scale; sd: between subjects, link scale
  c: {value: 4, sd: 0.3}
  kappa: {value: 3, sd: 0.3}
grid:
  n_subjects: [30]
  n_trials: [50, 200]
replications: 10
