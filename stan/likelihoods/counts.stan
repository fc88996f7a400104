// Each row's multinomial log density. `slot` says, column by column, which log probability each
// count multiplies, and `constant` holds the log multinomial coefficients.
vector counts_log_density(vector log_p, array[] int slot, data matrix counts, data vector constant) {
  return constant
         + (to_matrix(log_p[slot], rows(counts), cols(counts)) .* counts)
           * rep_vector(1, cols(counts));
}
