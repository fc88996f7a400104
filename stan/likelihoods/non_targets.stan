// A von Mises response to the target or a non-target, or a uniform guess, whose weight is 1.
// Columns of eta: mu1, kappa, and then by `weighting`
//   1: thetat, thetant    2: c, a    3: c, a, s    4: c, s
// The work runs on rows sorted by falling set size, so the first `filled[slot]` of them have a
// non-target in that slot; `position` restores the order of `unit`.
// `closeness` holds cos(error - non-target) - 1.
vector non_targets_log_lik(matrix eta, array[] int unit, int weighting, array[] int sorted_unit,
                           array[] int position, data vector error, int biased,
                           data vector n_others, array[] int filled, data matrix closeness,
                           data matrix distance, data vector series) {
  int n = size(unit);
  vector[rows(eta)] kappa = exp(eta[ : , 2]);
  vector[rows(eta)] peak = exp(-log_scaled_bessel(kappa, series));
  vector[rows(eta)] cued = exp(eta[ : , 3]);
  vector[rows(eta)] general = weighting == 4 ? rep_vector(0, rows(eta)) : exp(eta[ : , 4]);
  vector[rows(eta)] on_target = weighting == 1 ? cued : cued + general;
  vector[n] row_kappa = kappa[sorted_unit];
  vector[n] row_target = on_target[sorted_unit];
  vector[n] each = general[sorted_unit];
  vector[n] recalled = row_target
                       .* exp(row_kappa .* target_closeness(eta[ : , 1], sorted_unit, error, biased));
  vector[n] total = 1 + row_target;
  if (weighting <= 2) {
    vector[n] near = rep_vector(0, n);
    for (slot in 1 : size(filled)) {
      int m = filled[slot];
      near[1 : m] += exp(row_kappa[1 : m] .* closeness[1 : m, slot]);
    }
    if (weighting == 1) {
      each ./= fmax(n_others, 1);
    }
    recalled += each .* near;
    total += each .* n_others;
  } else {
    vector[rows(eta)] gradient = -exp(eta[ : , cols(eta)]);
    vector[n] row_gradient = gradient[sorted_unit];
    vector[n] row_cued = cued[sorted_unit];
    for (slot in 1 : size(filled)) {
      int m = filled[slot];
      vector[m] weight = row_cued[1 : m] .* exp(row_gradient[1 : m] .* distance[1 : m, slot])
                         + each[1 : m];
      recalled[1 : m] += weight .* exp(row_kappa[1 : m] .* closeness[1 : m, slot]);
      total[1 : m] += weight;
    }
  }
  vector[n] log_density = log((1 + peak[sorted_unit] .* recalled) ./ total) - log(2 * pi());
  return log_density[position];
}
