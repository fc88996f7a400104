# How many trials does it take to tell guesses alone from guesses and occasional swaps?
seed: 1
model: mixture2p
model_recovery:
  candidates:                 # the simplest first
    guesses: mixture2p
    swaps:
      model: mixture3p
      truth: {p_target: 0.75, p_swap: 0.07}
  n_subjects: 8
  n_trials: [10, 40, 160]
  replications: 20
targets:
  - {recovered: 0.8}
