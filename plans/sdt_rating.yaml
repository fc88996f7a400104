# Six confidence ratings: is the unequal variance of old and new items recovered?
seed: 2026
model: {name: sdt_rating, n_ratings: 6}
truth:
  d: {value: 1.5, sd: 0.6}
  criterion: {value: 0.9, sd: 0.3}
  spacing: {value: -0.5, sd: 0.2}
  sdratio: {value: 1.25, sd: 0.2} # fixed at 1 unless it has a line here
grid:
  n_subjects: [30]
  n_trials: [50, 200] # of noise, and as many of signal
replications: 12
