# Two short, noisy tasks correlate 0.5. Does a joint fit undo the attenuation?
seed: 2026
components:
  yes_no: {model: sdt_yn, n_trials: 15}
  forced: {model: sdt_mafc, n_trials: 25}
correlations:
  yes_no/d ~ forced/d: 0.5
fit: {joint: true}
grid: {n_subjects: 80}
replications: 100
