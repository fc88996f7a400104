# Ranking one studied item among three lures: how many trials separate people?
seed: 2026
model: {name: sdt_ranking, m: 4}
truth:
  d: {value: 1, sd: 0.3}
grid:
  n_subjects: [30]
  n_trials: [50, 100, 400]
replications: 16
targets:
  - {term: d, r_low: 0.8}
