// A logistic choice between a reward now and a larger one later. Columns of eta: k, gamma, b0.
// `side` is 1 where the later reward was chosen and -1 otherwise.
vector dd_choice_log_lik(matrix eta, array[] int unit, int equation, data vector delay,
                         data vector ratio, data vector side) {
  vector[rows(eta)] sensitivity = exp(eta[ : , 2]);
  vector[size(unit)] kept = discount_curve(eta[ : , 1], eta[ : , 1], unit, equation, delay, delay,
                                           delay);
  return -log1p_exp(side
                    .* ((sensitivity - eta[ : , 3])[unit] - sensitivity[unit] .* ratio .* kept));
}
