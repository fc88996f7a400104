# Simple span: are item memory (a) and binding (c) recovered from recall counts?
seed: 2026
model:
  name: m3
  version: ss
  choice_rule: softmax
  num_options: {corr: 1, other: 4, npl: 5} # a list of 5, recalled from 10 candidates
truth:
  c: {value: 2, sd: 0.5}
  a: {value: 2, sd: 0.5}
grid:
  n_subjects: [30]
  n_trials: [50, 100, 400]
replications: 16
targets:
  - {term: c, r_low: 0.8}
