# Forced choice: do more alternatives measure d better in the same number of trials?
seed: 2026
model: sdt_mafc
truth:
  d: {value: 1.5, sd: 0.6}
grid:
  n_subjects: [30]
  n_trials: [30, 100]
  m: [2, 4] # a model option can be an axis
replications: 12
