# Yes/no recognition: how many trials does a reliable d' need?
seed: 2026
model: sdt_yn
truth:
  d: {value: 1.5, sd: 0.6}
  criterion: {value: 0.9, sd: 0.3} # from the noise mean; version: bias measures from the midpoint
grid:
  n_subjects: [30]
  n_trials: [25, 50, 100] # of noise, and as many of signal
replications: 16
targets:
  - {term: d, r_low: 0.8}
