# Can the spatial gradient s be measured? The steeper it is, the fewer trials say anything of it.
seed: 2026
model: {name: imm, set_size: 5}         # version: bsc has no a, and abc no s
truth:                                  # value: natural scale; sd: between subjects, link scale
  kappa: {value: 10, sd: 0.3}
  c: {value: 4, sd: 0.3}
  a: {value: 0.5, sd: 0.3}
  s: {value: 5, sd: 0.3}                # per unit of distance; simulated ones span 0.1 to pi
grid:
  n_subjects: [30]
  n_trials: [200]
  s: [1, 5]
replications: 5
