// log(exp(-kappa) I0(kappa)) to within 1e-10, as a polynomial in (kappa - 4) / (kappa + 4).
// Stan's own log Bessel function takes five times as long.
vector log_scaled_bessel(vector kappa, data vector series) {
  vector[rows(kappa)] shifted = kappa + 4;
  vector[rows(kappa)] t = 1 - 8 ./ shifted;
  vector[rows(kappa)] remainder = series[rows(series)] * t + series[rows(series) - 1];
  for (power in 2 : (rows(series) - 1)) {
    remainder = remainder .* t + series[rows(series) - power];
  }
  return remainder - 0.5 * log(shifted);
}
