# How many trials does it take to measure how often a person reports the wrong item?
seed: 2026
model: {name: mixture3p, set_size: 4}
truth:                                  # sd: between subjects, link scale
  kappa: {value: 8, sd: 0.3}
  thetat: {p_target: 0.72, sd: 0.5}
  thetant: {p_swap: 0.12, sd: 0.5}      # the remaining 0.16 are guesses
grid:
  n_subjects: [30]
  n_trials: [100, 400]
replications: 10
