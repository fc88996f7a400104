// The share of its value that a delayed reward keeps. The equations are numbered as in
// models/families/discounting.py. `log_delay` is 0 where `delayed` is.
vector discount_curve(vector log_k, vector log_s, array[] int unit, int equation,
                      data vector delay, data vector log_delay, data vector delayed) {
  if (equation == 1) {
    return inv(1 + exp(log_k)[unit] .* delay);
  } else if (equation == 2) {
    return exp(-exp(log_k)[unit] .* delay);
  } else if (equation == 3) {
    return exp(-exp(log_s)[unit] .* log1p(exp(log_k)[unit] .* delay));
  } else {
    return 1 - delayed .* inv_logit(log_k[unit] + exp(log_s)[unit] .* log_delay);
  }
}
