# How many trials does the diffusion model need to tell people apart?
seed: 2026
model: ddm                      # {name: ddm, version: 4par} also estimates the start point
truth:                          # value: natural scale; sd: between subjects, link scale
  drift: {value: 1.5, sd: 0.3}
  bound: {value: 1.2, sd: 0.2}
  ndt: {value: 0.3, sd: 0.2}    # seconds
grid:
  n_subjects: [30]
  n_trials: [50, 200]
replications: 10
