# Far too small to show anything but the format.
seed: 2026
model: mixture2p
conditions:
  group: {levels: [young, old], between: true}
sampler: {chains: 2, draws: 150, min_ess: 50}
targets:
  - {term: thetat, r_low: 0.5}
prior_check: {draws: 20, n_subjects: 4, n_trials: 20}
data: {file: recall.csv, sensitivity: true}
posterior_check: {draws: 100}
cross_check: {against: plain}
validation: {version: 1}
sbc: {simulations: 20, n_subjects: 4, n_trials: 10, rank_draws: 19, levels: population}
grid: {n_subjects: 6, n_trials: [20, 40]}
replications: 2
model_recovery:
  candidates: [mixture2p, sdm]
  n_subjects: 4
  n_trials: 20
  replications: 1
