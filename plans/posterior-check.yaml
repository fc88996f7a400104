# People often report a non-target, but the fitted model knows only the target and guesses.
seed: 1
model: mixture3p
truth:
  p_target: 0.6
  p_swap: 0.25
fit: {model: mixture2p}       # without this line the model meets its own data, and passes
posterior_check: {n_subjects: 20, n_trials: 100}
