// A von Mises response to the target or a non-target, or a uniform guess, whose weight is 1.
// Columns of eta: mu1, kappa, and then by `weighting`
//   1: thetat, thetant    2: c, a    3: c, a, s    4: c, s
// `closeness` holds cos(error - non-target) - 1, a column per slot.
vector non_targets_log_lik(matrix eta, array[] int unit, int weighting, data vector error,
                           int biased, data vector n_others, data matrix closeness,
                           data matrix distance, data vector series) {
  int n = size(unit);
  vector[rows(eta)] kappa = exp(eta[ : , 2]);
  vector[rows(eta)] peak = exp(-log_scaled_bessel(kappa, series));
  vector[rows(eta)] cued = exp(eta[ : , 3]);
  vector[rows(eta)] general = weighting == 4 ? rep_vector(0, rows(eta)) : exp(eta[ : , 4]);
  vector[rows(eta)] on_target = weighting == 1 ? cued : cued + general;
  vector[n] row_kappa = kappa[unit];
  vector[n] row_target = on_target[unit];
  vector[n] recalled = row_target .* exp(row_kappa .* target_closeness(eta[ : , 1], unit, error, biased));
  vector[n] total = 1 + row_target;
  if (weighting <= 2) {
    vector[n] each = general[unit];
    vector[n] near = exp(row_kappa .* closeness[ : , 1]);
    for (slot in 2 : cols(closeness)) {
      near += exp(row_kappa .* closeness[ : , slot]);
    }
    if (weighting == 1) {
      each ./= fmax(n_others, 1);
    }
    recalled += each .* near;
    total += each .* n_others;
  } else {
    vector[rows(eta)] gradient = -exp(eta[ : , cols(eta)]);
    vector[n] row_gradient = gradient[unit];
    vector[n] row_cued = cued[unit];
    vector[n] row_general = general[unit];
    vector[n] reach = rep_vector(0, n);
    vector[n] near = rep_vector(0, n);
    vector[n] reached_near = rep_vector(0, n);
    for (slot in 1 : cols(closeness)) {
      vector[n] slot_reach = exp(row_gradient .* distance[ : , slot]);
      vector[n] slot_near = exp(row_kappa .* closeness[ : , slot]);
      reach += slot_reach;
      near += slot_near;
      reached_near += slot_reach .* slot_near;
    }
    recalled += row_cued .* reached_near + row_general .* near;
    total += row_cued .* reach + row_general .* n_others;
  }
  return log((1 + peak[unit] .* recalled) ./ total) - log(2 * pi());
}
