# Recovery of the censored shifted Wald model, for tasks with few errors.
seed: 2026
model:
  name: cswald
  version: simple               # crisk suits more errors; its bound is twice this one
  generator: exact              # ddm: also see what the approximation costs
truth:                          # value: natural scale; sd: between subjects, link scale
  drift: {value: 2, sd: 0.2}
  bound: {value: 0.75, sd: 0.2}
  ndt: {value: 0.3, sd: 0.2}    # seconds
grid:
  n_subjects: [30]
  n_trials: [50, 200]
replications: 10
