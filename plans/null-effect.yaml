# With no true difference between groups, how often is one detected?
seed: 2026
model: mixture2p
conditions:
  group: {levels: [control, patient], between: true}
effects:
  kappa_gap: {of: kappa, group: [-1, 1]}
  thetat_gap: {of: thetat, group: [-1, 1]}
grid: {n_subjects: 20, n_trials: 50}
replications: 400
