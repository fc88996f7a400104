// A standardised score measured with a known error. The one column of eta: the true score.
vector covariate_log_lik(matrix eta, array[] int unit, data vector score, data real error_sd) {
  return -0.5 * square((score - eta[unit, 1]) / error_sd) - log(error_sd * sqrt(2 * pi()));
}
