// Yes/no and rating responses: evidence is cut at thresholds around a criterion.
// Columns of eta: d, criterion or bias, those that set the gaps, log sdratio.
// eta * gap_map is the log of each gap, and gaps * offsets each threshold less the criterion.
vector sdt_log_lik(matrix eta, array[] int unit, int from_midpoint, int unequal, int softmax_gaps,
                   data matrix gap_map, data matrix offsets, int dist, array[] int below,
                   array[] int above, array[] int low, array[] int high, array[] int slot,
                   data matrix counts, data vector constant) {
  int U = rows(eta);
  int T = cols(offsets);
  vector[U] delta = eta[ : , 1];
  vector[U] criterion = eta[ : , 2];
  vector[U] ratio = rep_vector(1, U);
  matrix[U, T] noise;
  matrix[U, T] signal;
  if (unequal) {
    ratio = exp(eta[ : , cols(eta)]);
    delta .*= sqrt(0.5 + 0.5 * square(ratio));
  }
  if (from_midpoint) {
    criterion += 0.5 * delta;
  }
  noise = rep_matrix(criterion, T);
  if (T > 1) {
    matrix[U, T - 1] gaps = exp(eta * gap_map);
    if (softmax_gaps) {
      gaps = diag_pre_multiply(exp(eta[ : , 3]) ./ (gaps * rep_vector(1, T - 1)), gaps);
    }
    noise += gaps * offsets;
  }
  signal = noise - rep_matrix(delta, T);
  if (unequal) {
    signal ./= rep_matrix(ratio, T);
  }
  return counts_log_density(evidence_masses(append_row(to_vector(noise), to_vector(signal)), dist,
                                            below, above, low, high),
                            slot, counts, constant);
}
