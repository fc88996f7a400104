# The study in the article "recovery-ezdm" of the R package bmmtools (gfrischkorn.org/bmmtools).
seed: 2026
model: ezdm
truth:
  drift: {value: 1.5, sd: 0.3}
  bound: {value: 1, sd: 0.2}
  ndt: {value: 0.3, sd: 0.2}
correlations:
  drift ~ bound: 0.4
fit:
  correlated: all
grid:
  n_subjects: [20, 50]
  n_trials: [30, 100, 300]
replications: 50
