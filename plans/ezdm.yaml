# The diffusion model from each subject's accuracy and the mean and variance of their times.
seed: 2026
model: ezdm                     # {name: ezdm, data: trials} summarises simulated diffusion trials
truth:                          # value: natural scale; sd: between subjects, link scale
  drift: {value: 1.5, sd: 0.3}
  bound: {value: 1, sd: 0.2}
  ndt: {value: 0.3, sd: 0.2}    # seconds
grid:
  n_subjects: [30]
  n_trials: [30, 100, 300]
replications: 10
