// Indifference points around a discount curve. Columns of eta: k, s if the curve has a shape,
// phi or sigma, and zoi and coi if `family` is 3 (1 is Gaussian, 2 beta, 3 inflated beta).
// A point is a unit at a delay: its rows share the costly terms.
vector dd_indifference_log_lik(matrix eta, array[] int unit, int family, int equation,
                               int noise_column, array[] int point, array[] int point_unit,
                               data vector delay, data vector log_delay, data vector delayed,
                               data vector below, data vector above, data vector y,
                               data vector log_y, data vector log1m_y, data vector log_edge,
                               data vector zero, data vector one) {
  vector[size(point_unit)] kept = discount_curve(eta[ : , 1], eta[ : , 2], point_unit, equation,
                                                 delay, log_delay, delayed);
  vector[rows(eta)] log_noise = eta[ : , noise_column];
  vector[size(unit)] density;
  if (family == 1) {
    density = -0.5 * square((y - kept[point]) .* exp(-log_noise)[unit])
              - (log_noise + 0.5 * log(2 * pi()))[unit];
  } else {
    vector[rows(eta)] phi = exp(log_noise);
    vector[size(point_unit)] total = phi[point_unit];
    vector[size(point_unit)] a = (1e-6 + (1 - 2e-6) * kept) .* total;
    // A response too near 0 for a computer is censored at the edge e, with probability
    // e^a / (a B(a, b)); the factor a joins its gamma function. Likewise near 1.
    vector[size(point_unit)] log_beta = lgamma(a + below) + lgamma(total - a + above)
                                        - lgamma(phi)[point_unit];
    density = a[point] .* (log_y - log1m_y) + phi[unit] .* log1m_y - log_beta[point]
              + (log_edge - log_y - log1m_y);
    if (family == 3) {
      vector[rows(eta)] zoi = eta[ : , noise_column + 1];
      vector[rows(eta)] coi = eta[ : , noise_column + 2];
      density = (1 - zero - one) .* density + (zero + one) .* (zoi - log1p_exp(coi))[unit]
                + one .* coi[unit] - log1p_exp(zoi)[unit];
    }
  }
  return density;
}
