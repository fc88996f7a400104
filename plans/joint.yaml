# Two short, noisy tasks correlate 0.5. Does a joint fit undo the attenuation?
seed: 2026
components:
  words: {model: {name: sdt_mafc, dist: gumbel_max}, n_trials: 20}
  faces: {model: {name: sdt_mafc, dist: gumbel_max}, n_trials: 20}
correlations:
  words/d ~ faces/d: 0.5
fit: {joint: true}
grid: {n_subjects: 80}
replications: 100
