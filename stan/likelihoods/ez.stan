// For y = |drift| * width, given as y^2: log(sinh(y) / y), then the sums over j >= 1 of
// (y^2 + (j pi)^2)^-m for m = 1 to 4. Their closed forms cancel near 0, so they stop at y = 1 and
// `series` adds the change from there, as a polynomial in y^2 - 1 without a constant.
matrix ez_sums(vector y_squared, data matrix series) {
  int N = rows(y_squared);
  vector[N] z = 1 + positive_part(y_squared - 1);
  vector[N] y = sqrt(z);
  vector[N] decay = exp(-2 * y);
  vector[N] ratio = 2 * y ./ (1 - decay);
  vector[N] A = ratio - y; // y coth(y)
  vector[N] B = decay .* square(ratio); // (y / sinh(y))^2
  vector[N] both = A + B;
  vector[N] AB = A .* B;
  vector[N] half = 0.5 ./ z;
  vector[N] quarter = square(half);
  matrix[N, 5] closed = append_col(
    append_col(append_col(y - log(ratio), (A - 1) .* half), (both - 2) .* quarter),
    append_col((1.5 * both + AB - 4) .* quarter .* half,
               (2.5 * both + AB .* (2 + A / 1.5) + square(B) / 3 - 8) .* square(quarter)));
  vector[N] d = -positive_part(1 - y_squared);
  vector[N] d2 = square(d);
  vector[N] d3 = d2 .* d;
  vector[N] d4 = square(d2);
  return closed + append_col(append_col(append_col(d, d2), append_col(d3, d4)),
                             append_col(append_col(d4 .* d, square(d3)), d4 .* d3)) * series;
}

// The log density of the mean and variance of n response times, from the rows of ez_sums for the
// whole separation and for the share of it that lies behind the start.
vector ez_summary_log_density(matrix whole, matrix behind, vector bound_squared,
                              vector share_squared, vector ndt, data vector n,
                              data vector mean_rt, data vector var_rt) {
  int N = rows(n);
  // Cumulants of the decision time, in units of bound_squared.
  vector[N] share_fourth = square(share_squared);
  vector[N] k1 = 2 * (whole[ : , 2] - share_squared .* behind[ : , 2]);
  vector[N] k2 = 4 * (whole[ : , 3] - share_fourth .* behind[ : , 3]);
  vector[N] covariance = (16 ./ n)
                         .* (whole[ : , 4] - share_fourth .* share_squared .* behind[ : , 4]);
  vector[N] var_variance = (96 ./ n) .* (whole[ : , 5] - square(share_fourth) .* behind[ : , 5])
                           + (2 ./ (n - 1)) .* square(k2);
  vector[N] variance = var_rt ./ square(bound_squared);
  vector[N] rate = k2 ./ var_variance;
  vector[N] shape = k2 .* rate;
  vector[N] slope = covariance ./ var_variance;
  vector[N] mean_variance = k2 ./ n - slope .* covariance;
  vector[N] miss = (mean_rt - ndt) ./ bound_squared - k1 - slope .* (variance - k2);
  vector[N] scaled = rate .* variance;
  return shape .* log(scaled) - scaled - lgamma(shape)
         - 0.5 * (square(miss) ./ mean_variance + log(mean_variance .* square(bound_squared)));
}

// Columns of eta: ndt, bound, drift, s and, if there are two sets of summaries, zr. The sets stand
// one after the other, upper first. `usable` is 0 where a set holds only placeholders.
vector ez_log_lik(matrix eta, array[] int unit, data vector n_upper, data vector n_lower,
                  data vector constant, data vector usable, data vector n, data vector mean_rt,
                  data vector var_rt, data matrix series) {
  int N = size(unit);
  vector[N] log_s = eta[unit, 4];
  vector[N] log_bound = eta[unit, 2] - log_s;
  vector[N] reach = eta[unit, 3] .* exp(log_bound - log_s);
  vector[N] bound_squared = exp(2 * log_bound);
  vector[N] ndt = exp(eta[unit, 1]);
  vector[N] result;
  if (rows(n) == N) {
    matrix[2 * N, 5] sums = ez_sums(square(append_row(reach, 0.5 * reach)), series);
    result = usable .* ez_summary_log_density(sums[1 : N], sums[(N + 1) : (2 * N)], bound_squared,
                                              rep_vector(0.25, N), ndt, n, mean_rt, var_rt)
             + n_upper .* reach - (n_upper + n_lower) .* log1p_exp(reach);
  } else {
    vector[2 * N] share = inv_logit(append_row(eta[unit, 5], -eta[unit, 5]));
    vector[2 * N] toward = append_row(reach, -reach);
    vector[2 * N] reach_behind = toward .* share;
    matrix[3 * N, 5] sums = ez_sums(square(append_row(reach, reach_behind)), series);
    matrix[2 * N, 5] whole = append_row(sums[1 : N], sums[1 : N]);
    matrix[2 * N, 5] behind = sums[(N + 1) : (3 * N)];
    vector[2 * N] log_chance = toward - reach_behind + log(share) + behind[ : , 1] - whole[ : , 1];
    vector[2 * N] sets = append_row(n_upper, n_lower) .* log_chance
                         + usable .* ez_summary_log_density(
                             whole, behind, append_row(bound_squared, bound_squared),
                             square(share), append_row(ndt, ndt), n, mean_rt, var_rt);
    result = head(sets, N) + tail(sets, N);
  }
  return result + constant;
}
