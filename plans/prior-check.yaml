# What data do the priors expect? They are drawn directly, so this takes seconds.
seed: 1
model: sdt_yn
prior_check:
  draws: 1000
  n_subjects: 20
  n_trials: 50
  sets:                       # side by side
    default: {}
    narrower: {d: "normal(1.2, 0.5)", criterion: "normal(0.6, 0.5)", sd.d: exponential(3), sd.criterion: exponential(3)}
