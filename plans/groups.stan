// Observations in groups and types: a mean for each pair, and an SD for each type.
data {
  int<lower=0> n;
  int<lower=1> n_groups;
  int<lower=1> n_types;
  array[n] int<lower=1, upper=n_groups> group;
  array[n] int<lower=1, upper=n_types> kind;
  vector[n] y;
}
parameters {
  matrix[n_groups, n_types] mu;
  vector<lower=0>[n_types] sigma;
  real nu; // no observation bears on it, so its posterior must be its prior
}
model {
  vector[n] expected;
  for (i in 1 : n) {
    expected[i] = mu[group[i], kind[i]];
  }
  to_vector(mu) ~ std_normal();
  sigma ~ exponential(1);
  nu ~ std_normal();
  y ~ normal(expected, sigma[kind]);
}
