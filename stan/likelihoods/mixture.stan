// A von Mises response to the target, or a uniform guess. Columns of eta: mu1, kappa, thetat.
vector mixture_log_lik(matrix eta, array[] int unit, data vector error, int biased,
                       data vector series) {
  vector[rows(eta)] kappa = exp(eta[ : , 2]);
  vector[rows(eta)] log_peak_odds = eta[ : , 3] - log_scaled_bessel(kappa, series);
  vector[rows(eta)] log_guess = -log(2 * pi()) - log1p_exp(eta[ : , 3]);
  vector[size(unit)] closeness;
  if (biased) {
    vector[rows(eta)] bias = 2 * atan(eta[ : , 1]);
    closeness = cos(error - bias[unit]) - 1;
  } else {
    closeness = cos(error) - 1;
  }
  return log_guess[unit] + log1p(exp(kappa[unit] .* closeness + log_peak_odds[unit]));
}
