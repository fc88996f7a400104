# Do the simulator, the likelihood and the sampler of mixture2p agree?
seed: 2026
model: mixture2p
sbc: {simulations: 200, n_subjects: 20, n_trials: 50}
