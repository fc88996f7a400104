// Each row's multinomial log density. `slot` says, column by column, which log probability each
// count multiplies, and `constant` holds the log multinomial coefficients.
vector counts_log_density(vector log_p, array[] int slot, data matrix counts, data vector constant) {
  int n = rows(counts);
  vector[n] log_density = constant;
  for (k in 1 : cols(counts)) {
    log_density += counts[ : , k] .* log_p[slot[((k - 1) * n + 1) : (k * n)]];
  }
  return log_density;
}
