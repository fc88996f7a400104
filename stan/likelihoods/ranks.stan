// The rank of a target among lures. Columns of eta: d and, for some, log sdratio.
// Each P(rank > k) is written as F(z) for a threshold z; models/families/rank_thresholds.py
// explains how z follows from `table`.

// Chebyshev polynomials of t, one order a column.
matrix ranks_chebyshev(vector t, int n_orders) {
  return cos(acos(t) * linspaced_row_vector(n_orders, 0, n_orders - 1));
}

vector ranks_log_lik(matrix eta, array[] int unit, int gumbel_sign, int n_ratio_orders,
                     data vector d_map, data matrix table, int dist, array[] int below,
                     array[] int above, array[] int low, array[] int high, array[] int slot,
                     data matrix counts, data vector constant) {
  int U = rows(eta);
  int T = cols(table) %/% n_ratio_orders;
  vector[U] d = eta[ : , 1];
  matrix[U, T] z;
  if (gumbel_sign != 0) {
    z = gumbel_sign
        * log(log1p(exp(-gumbel_sign * d)
                    * (1 ./ linspaced_row_vector(rows(table), 1, rows(table))))
              * table);
  } else {
    // d_map: the limit of the series, the width of its dense part, and a scale to (-1, 1).
    vector[U] inside = 0.5 * (abs(d + d_map[1]) - abs(d - d_map[1]));
    matrix[U, cols(table)] series = ranks_chebyshev(d_map[3] * asinh(inside / d_map[2]), rows(table))
                                    * table;
    if (n_ratio_orders > 1) {
      matrix[U, n_ratio_orders] weights = ranks_chebyshev(4 / pi() * atan(exp(eta[ : , 2])) - 1,
                                                          n_ratio_orders);
      for (k in 1 : T) {
        z[ : , k] = (series[ : , ((k - 1) * n_ratio_orders + 1) : (k * n_ratio_orders)] .* weights)
                    * rep_vector(1, n_ratio_orders);
      }
    } else {
      z = series;
    }
    z -= rep_matrix(d / sqrt2(), T);
  }
  return counts_log_density(evidence_masses(to_vector(z), dist, below, above, low, high), slot,
                            counts, constant);
}
