// The log density of first covering `distance` at time t; NaN, which is rejected, for t <= 0.
vector wald_log_density(vector t, vector drift, vector distance, vector log_distance) {
  return log_distance - 0.5 * (3 * log(t) + square(distance - drift .* t) ./ t + log(2 * pi()));
}

// The log probability of not having covered it by then. erfc underflows soon after 25, so from
// there on it is continued as exp(-x^2) / sqrt(x^2 + 1), with the exponent kept out of the
// difference. That also keeps exp(2 drift distance) from overflowing.
vector wald_log_survival(vector t, vector drift, vector distance) {
  int N = rows(t);
  real edge = 25;
  vector[N] spread = sqrt(2 * t);
  vector[N] travelled = drift .* t;
  vector[N] direct = (travelled - distance) ./ spread - edge;
  vector[N] mirrored = (travelled + distance) ./ spread - edge;
  // Each argument splits into a part up to the edge and a part from the edge on.
  vector[N] direct_excess = positive_part(direct);
  vector[N] mirrored_excess = positive_part(mirrored);
  vector[N] direct_inside = (direct - direct_excess) + edge;
  vector[N] mirrored_inside = (mirrored - mirrored_excess) + edge;
  vector[N] direct_beyond = square(direct_excess + edge);
  vector[N] difference = erfc(direct_inside) ./ sqrt(direct_beyond + 1)
                         - erfc(mirrored_inside)
                           .* exp(square(mirrored_inside) - square(direct_inside))
                           ./ sqrt(square(mirrored_excess + edge) + 1);
  // Rounding can take the difference to 0 or below, but only where the survival is negligible.
  return log(abs(difference) + 1e-300) - direct_beyond
         + (square(edge) + log(0.5 * sqrt(square(edge) + 1)));
}

// One racer that an error censors. Columns of eta: drift, bound, ndt, s. `position` puts the
// correct rows followed by the errors back in order. The floor gives an error at or below
// ndt a survival of 1.
vector wald_log_lik(matrix eta, array[] int unit, data vector correct_rt, array[] int correct_unit,
                    data vector error_rt, array[] int error_unit, array[] int position) {
  vector[rows(eta)] drift = exp(eta[ : , 1] - eta[ : , 4]);
  vector[rows(eta)] log_distance = eta[ : , 2] - eta[ : , 4];
  vector[rows(eta)] distance = exp(log_distance);
  vector[rows(eta)] ndt = exp(eta[ : , 3]);
  vector[size(unit)] by_kind = append_row(
    wald_log_density(correct_rt - ndt[correct_unit], drift[correct_unit],
                     distance[correct_unit], log_distance[correct_unit]),
    wald_log_survival(positive_part(error_rt - ndt[error_unit]) + 1e-50, drift[error_unit],
                      distance[error_unit]));
  return by_kind[position];
}

// Two racers with opposite drifts. Columns of eta: drift, bound, ndt, s, zr. Racers are numbered
// by unit, first all the lower ones and then all the upper ones.
vector wald_log_lik(matrix eta, array[] int unit, data vector rt, array[] int winner,
                    array[] int loser) {
  int U = rows(eta);
  vector[U] upward = eta[ : , 1] .* exp(-eta[ : , 4]);
  vector[U] log_upper = eta[ : , 2] - eta[ : , 4] - log1p_exp(eta[ : , 5]);
  vector[U] ndt = exp(eta[ : , 3]);
  vector[2 * U] drift = append_row(-upward, upward);
  vector[2 * U] log_distance = append_row(log_upper + eta[ : , 5], log_upper);
  vector[2 * U] distance = exp(log_distance);
  vector[size(unit)] t = rt - ndt[unit];
  return wald_log_density(t, drift[winner], distance[winner], log_distance[winner])
         + wald_log_survival(t, drift[loser], distance[loser]);
}
