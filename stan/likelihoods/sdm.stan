// log of the integral of exp(peak (exp(kappa (cos y - 1)) - 1)) around the circle, to within 1e-8.
// The midpoint rule runs over t, where tan(y / 2) = width tan(t / 2), so that its nodes crowd in
// as the density narrows. The uniform floor is taken out first and integrated exactly.
// `nodes` holds tan(t / 2)^2.
vector sdm_log_normaliser(vector peak, vector kappa, data vector nodes) {
  vector[rows(peak)] narrowness = 1 + 0.15 * kappa .* (1 + 0.5 * peak); // width^-2
  vector[rows(peak)] level = exp(-peak);
  vector[rows(peak)] above = rep_vector(0, rows(peak));
  for (m in 1 : rows(nodes)) {
    vector[rows(peak)] spread = narrowness + nodes[m];
    above += (1 + nodes[m]) * (exp(peak .* expm1(-2 * nodes[m] * kappa ./ spread)) - level)
             ./ spread;
  }
  return log(2 * pi() * (level + above .* sqrt(narrowness) / rows(nodes)));
}

// Columns of eta: mu, c, kappa.
vector sdm_log_lik(matrix eta, array[] int unit, data vector error, int biased,
                   data vector nodes) {
  vector[rows(eta)] kappa = exp(eta[ : , 3]);
  vector[rows(eta)] peak = exp(eta[ : , 2] + 0.5 * (eta[ : , 3] - log(2 * pi())));
  vector[rows(eta)] log_normaliser = sdm_log_normaliser(peak, kappa, nodes);
  return peak[unit] .* expm1(kappa[unit] .* target_closeness(eta[ : , 1], unit, error, biased))
         - log_normaliser[unit];
}
