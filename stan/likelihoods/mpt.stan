// Multinomial processing trees. A column of `powers` holds one branch's exponents of every
// parameter and then of every complement. The first branch of each category comes first, in the
// order of the categories; `category_of_rest` assigns the others.
vector mpt_log_lik(matrix eta, array[] int unit, int dist, data matrix powers,
                   data vector log_factor, array[] int category_of_rest, array[] int slot,
                   data matrix counts, data vector constant) {
  int U = rows(eta);
  int C = cols(powers) - size(category_of_rest);
  matrix[U, cols(powers)] branch = to_matrix(evidence_above(append_row(-to_vector(eta), to_vector(eta)), dist),
                                             U, rows(powers))
                                   * powers + rep_matrix(log_factor', U);
  matrix[U, C] log_p = branch[ : , 1 : C];
  for (b in 1 : size(category_of_rest)) {
    log_p[ : , category_of_rest[b]] = log_sum_exp(log_p[ : , category_of_rest[b]], branch[ : , C + b]);
  }
  return counts_log_density(to_vector(log_p), slot, counts, constant);
}
