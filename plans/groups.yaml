# Is this Stan program right? The model and designs are the example of the R package sbcrs.
seed: 2026
model: {stan: groups.stan, simulator: groups.py}
sbc:
  simulations: 32
  rank_draws: 20
  grid:
    - {n: 100, n_groups: 5, n_types: 3}
    - {n: 0, n_groups: 1, n_types: 1}     # without data the posterior must be the prior
    - {n: 100, n_groups: 1, n_types: 1}
    - {n: 200, n_groups: 2, n_types: 8}
