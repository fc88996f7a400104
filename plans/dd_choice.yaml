# How many choices measure a person's discount rate? The ten default items are repeated in turn.
seed: 2026
model: {name: dd_choice, equation: mazur}
truth:
  k: {value: 0.02, sd: 0.5}
  gamma: {value: 4}
targets:
  - {term: k, r_low: 0.8}
grid:
  n_subjects: 50
  n_trials: [10, 40, 160]
replications: 10
