// The log probability of each choice, given the unit's earlier trials.
// eta has a row per unit (one person in one condition) and a column per parameter, on the link
// scale: alpha, beta. unit says which row of eta each row of the data belongs to.
vector bandit_log_lik(matrix eta, array[] int unit, array[] int choice, data vector reward) {
  vector[rows(eta)] alpha = inv_logit(eta[ : , 1]);
  vector[rows(eta)] beta = exp(eta[ : , 2]);
  matrix[rows(eta), 2] value = rep_matrix(0.5, rows(eta), 2);
  vector[size(unit)] advantage; // of the chosen arm over the other
  for (i in 1 : size(unit)) {
    real chosen = value[unit[i], choice[i]];
    advantage[i] = chosen - value[unit[i], 3 - choice[i]];
    value[unit[i], choice[i]] = chosen + alpha[unit[i]] * (reward[i] - chosen);
  }
  return log_inv_logit(beta[unit] .* advantage);
}
