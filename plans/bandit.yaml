# Do the simulator in bandit.py and the density in bandit.stan agree, and does the model recover?
seed: 1
model: bandit.py

prior_check: {draws: 1000, n_subjects: 20, n_trials: 100}
sbc: {simulations: 100, n_subjects: 6, n_trials: 50}

grid:
  n_subjects: [20]
  n_trials: [50, 200]
replications: 5
