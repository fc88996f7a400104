# The two-high-threshold model of recognition, identified by equating its two thresholds.
seed: 2026
model:
  name: mpt
  eqn: # or the path of an .eqn file
    - old hit  Do
    - old hit  (1-Do)*g
    - old miss (1-Do)*(1-g)
    - new cr   Dn
    - new fa   (1-Dn)*g
    - new cr   (1-Dn)*(1-g)
  restrictions: [Dn = Do]
truth:
  Do: {value: 0.7, sd: 0.5}
  g: {value: 0.5, sd: 0.5}
grid:
  n_subjects: [30]
  n_trials: [30, 100, 300] # per tree
replications: 16
targets:
  - {term: Do, r_low: 0.8}
