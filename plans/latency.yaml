# Do the simulator in latency.py and the density in latency.stan agree, and does the model recover?
seed: 1
model: latency.py

prior_check: {draws: 1000, n_subjects: 20, n_trials: 50}
sbc: {simulations: 100, n_subjects: 8, n_trials: 30}

grid:
  n_subjects: [20]
  n_trials: [20, 80]
replications: 5
