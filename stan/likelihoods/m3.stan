// Choice among categories of candidates. The activations arrive as data: a list of steps, each an
// operation (OPERATIONS in models/library/m3.py) on earlier ones. A step serves all designs at
// once, a design being a unit with its numbers of candidates and its inputs.
vector m3_log_lik(matrix eta, array[] int unit, int softmax_rule, array[] int operation,
                  array[] int left, array[] int right, data vector number, array[] int activation,
                  array[] int design_unit, data matrix design, array[] int favourite,
                  array[] int slot, data matrix counts, data vector constant) {
  int G = size(design_unit);
  int K = size(activation);
  array[size(operation)] vector[G] value;
  matrix[G, K] log_weight;
  vector[G] total = rep_vector(0, G);
  vector[G] log_total;
  for (i in 1 : size(operation)) {
    if (operation[i] == 1) {
      value[i] = rep_vector(number[i], G);
    } else if (operation[i] == 2) {
      value[i] = eta[design_unit, left[i]];
    } else if (operation[i] == 3) {
      value[i] = design[ : , K + left[i]];
    } else if (operation[i] == 4) {
      value[i] = value[left[i]] + value[right[i]];
    } else if (operation[i] == 5) {
      value[i] = value[left[i]] - value[right[i]];
    } else if (operation[i] == 6) {
      value[i] = value[left[i]] .* value[right[i]];
    } else if (operation[i] == 7) {
      value[i] = value[left[i]] ./ value[right[i]];
    } else if (operation[i] == 8) {
      value[i] = pow(value[left[i]], value[right[i]]);
    } else if (operation[i] == 9) {
      value[i] = exp(value[left[i]]);
    } else if (operation[i] == 10) {
      value[i] = log(value[left[i]]);
    } else if (operation[i] == 11) {
      value[i] = sqrt(value[left[i]]);
    } else {
      value[i] = inv_logit(value[left[i]]);
    }
  }
  // The first K columns of `design` are the log numbers of candidates, -1e30 for none.
  for (k in 1 : K) {
    if (softmax_rule) {
      log_weight[ : , k] = design[ : , k] + value[activation[k]];
    } else {
      log_weight[ : , k] = design[ : , k] + log(value[activation[k]]);
    }
  }
  if (softmax_rule) {
    // Relative to the category chosen most, a weight overflows only where the data are impossible.
    vector[G] reference = to_vector(log_weight)[favourite];
    for (k in 1 : K) {
      total += exp(log_weight[ : , k] - reference);
    }
    log_total = log(total) + reference;
  } else {
    for (k in 1 : K) {
      total += exp(design[ : , k]) .* value[activation[k]];
    }
    log_total = log(total);
  }
  return counts_log_density(to_vector(log_weight - rep_matrix(log_total, K)), slot, counts, constant);
}
