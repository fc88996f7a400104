// The hierarchy that every likelihood plugs into; docs/method.md explains it.
// The three marked places are filled from the models of a fit, never from a plan's text.
functions {
  // <likelihood functions>

  // The codes are those of FAMILIES in models/priors.py. Constants are left out.
  real prior_log_density(real x, int family, data vector a) {
    if (family == 1) {
      return -0.5 * square((x - a[1]) / a[2]);
    } else if (family == 2) {
      return student_t_lpdf(x | a[1], a[2], a[3]);
    } else if (family == 3) {
      return cauchy_lpdf(x | a[1], a[2]);
    } else if (family == 4) {
      return logistic_lpdf(x | a[1], a[2]);
    } else if (family == 5) {
      return -a[1] * x;
    } else if (family == 6) {
      return gamma_lpdf(x | a[1], a[2]);
    } else if (family == 7) {
      return lognormal_lpdf(x | a[1], a[2]);
    } else if (family == 8) {
      return -0.5 * square(x / a[1]);
    } else if (family == 9) {
      return student_t_lpdf(x | a[1], 0, a[2]);
    } else {
      return beta_lpdf(x | a[1], a[2]);
    }
  }

  // The Cholesky factor of a correlation matrix from its canonical partial correlations.
  // `slot` says which of them stands in each cell, column by column, counting 0 as the first.
  matrix correlation_factor(vector partial, array[] int slot, data matrix earlier_columns) {
    int K = rows(earlier_columns);
    matrix[K, K] lower_part = to_matrix(append_row(0, partial)[slot], K, K);
    return (lower_part + identity_matrix(K))
           .* exp(0.5 * log1m(square(lower_part)) * earlier_columns);
  }

  // For each subject's C C' = I + P: u = C'^-1 (C^-1 pull + z), and log det C in a last column.
  // P holds lower triangles, column by column. Every step serves all subjects at once.
  matrix solve_each(matrix P, matrix pull, matrix z) {
    int J = rows(z);
    int K = cols(z);
    array[K, K] vector[J] C;
    array[K] vector[J] inverse_pivot;
    array[K] vector[J] half;
    array[K] vector[J] u;
    matrix[J, K + 1] result;
    vector[J] inverse_determinant = rep_vector(1, J);
    for (k in 1 : K) {
      vector[J] rest = pull[ : , k];
      for (i in k : K) {
        vector[J] entry = P[ : , (k - 1) * K - ((k - 1) * k) %/% 2 + i];
        for (m in 1 : (k - 1)) {
          entry -= C[i, m] .* C[k, m];
        }
        if (i == k) {
          inverse_pivot[k] = inv_sqrt(1 + entry);
        } else {
          C[i, k] = entry .* inverse_pivot[k];
        }
      }
      for (m in 1 : (k - 1)) {
        rest -= C[k, m] .* half[m];
      }
      half[k] = rest .* inverse_pivot[k];
      inverse_determinant .*= inverse_pivot[k];
    }
    for (back in 1 : K) {
      int k = K + 1 - back;
      vector[J] rest = half[k] + z[ : , k];
      for (i in (k + 1) : K) {
        rest -= C[i, k] .* u[i];
      }
      u[k] = rest .* inverse_pivot[k];
      result[ : , k] = u[k];
    }
    result[ : , K + 1] = -log(inverse_determinant);
    return result;
  }
}
data {
  // <likelihood data>
  int n_rows;
  int n_eta;
  // A probe has no hierarchy: eta and the row weights are its parameters, so that one gradient
  // holds the likelihood's slope and every row's log density.
  int<lower=0, upper=1> probing;
  vector[probing ? 0 : n_rows] weight;

  int J; // subjects
  int D; // values per subject: a parameter in a condition
  int K; // terms that vary between subjects; `coding` turns them into values
  int n_coefficients;
  int n_pairs;
  int n_predictors;
  matrix[J, n_predictors] predictors;
  matrix[n_predictors * D, n_coefficients] coefficient_map;
  matrix[D, K] coding;
  int n_fixed;
  vector[n_fixed] fixed;
  array[probing ? 0 : n_eta] int eta_source;

  array[n_coefficients + K] int family;
  array[n_coefficients + K] vector[3] prior_arguments;
  array[n_coefficients] int prior_scale; // 0 link, 1 exp of it, 2 inverse logit of it
  vector[n_pairs] partial_shape;
  array[K * K] int partial_slot;
  array[n_pairs] int pair_cell;
  matrix[K, K] earlier_columns;

  vector[n_coefficients + K + n_pairs] centre;
  matrix[n_coefficients + K + n_pairs, n_coefficients + K + n_pairs] spread;

  // The likelihood's Gaussian approximation in the K coded terms: 0 none, 1 one information
  // matrix for all subjects, 2 one each.
  int<lower=0, upper=2> conditioning;
  matrix[conditioning ? J : 0, K] score;
  matrix[conditioning ? J * K : 0, n_coefficients] information_times_design;
  matrix[conditioning == 1 ? K : 0, K] mean_information;
  matrix[conditioning == 2 ? J : 0, K * K] information;
  int n_lower;
  array[K * K] int cell_row;
  array[K * K] int cell_column;
  array[n_lower] int lower_row;
  array[n_lower] int lower_column;

  int n_bounded;
  array[n_bounded] int bounded;
  matrix[J, n_bounded] bound;
  matrix[J, n_bounded] mode_gap;
  matrix[K, n_bounded] bounded_decoding;
}
parameters {
  vector[probing ? n_eta : 0] probe_eta;
  vector[probing ? n_rows : 0] probe_weight;
  vector[n_coefficients + K + n_pairs] standard;
  matrix[J, K] z;
}
transformed parameters {
  // Coefficients, SDs and atanh of partial correlations. An SD is sampled with a sign, which
  // leaves the model unchanged and lets the sampler pass through 0.
  vector[n_coefficients + K + n_pairs] population;
  matrix[J, D] subject;
  real subject_log_density = 0;
  if (!probing) {
    population = centre + spread * standard;
    vector[n_coefficients] coefficients = head(population, n_coefficients);
    subject = predictors * to_matrix(coefficient_map * coefficients, n_predictors, D);
    if (K > 0) {
      matrix[K, K] root;
      matrix[J, K] u;
      if (n_pairs > 0) {
        root = diag_pre_multiply(segment(population, n_coefficients + 1, K),
                                 correlation_factor(tanh(tail(population, n_pairs)),
                                                    partial_slot, earlier_columns));
      } else {
        root = diag_matrix(segment(population, n_coefficients + 1, K));
      }
      if (conditioning) {
        matrix[J, K] pull = (score - to_matrix(information_times_design * coefficients, J, K)) * root;
        if (conditioning == 2) {
          matrix[J, K + 1] solved = solve_each(information
                                               * (root[cell_row, lower_row]
                                                  .* root[cell_column, lower_column]), pull, z);
          u = solved[ : , 1 : K];
          subject_log_density -= sum(solved[ : , K + 1]);
        } else {
          matrix[K, K] P = root' * mean_information * root;
          matrix[K, K] C = cholesky_decompose(0.5 * (P + P') + identity_matrix(K));
          matrix[K, K] C_inverse = mdivide_left_tri_low(C, identity_matrix(K));
          u = (pull * C_inverse' + z) * C_inverse;
          subject_log_density -= J * sum(log(diagonal(C)));
        }
      } else {
        u = z;
      }
      subject += u * (coding * root)';
      if (n_bounded > 0) {
        // A softplus keeps a value below its bound; the density is taken where it lands. The map
        // touches the identity at the subject's mode, and straightens as the population's SD
        // shrinks, where any bend would make a funnel.
        matrix[K, n_bounded] per_shift = mdivide_left_tri_low(root, bounded_decoding);
        matrix[J, n_bounded] mode_room = diag_post_multiply(mode_gap, sqrt(columns_dot_self(per_shift)));
        matrix[J, n_bounded] mode_softplus = log1p_exp(mode_room);
        matrix[J, n_bounded] log_stretch = mode_softplus - mode_room;
        matrix[J, n_bounded] scale = mode_gap ./ mode_softplus;
        matrix[J, n_bounded] raw = subject[ : , bounded];
        matrix[J, n_bounded] room = mode_room + (bound - mode_gap - raw) .* exp(log_stretch) ./ scale;
        matrix[J, n_bounded] softplus = log1p_exp(room);
        matrix[J, n_bounded] landed = bound - scale .* softplus;
        subject[ : , bounded] = landed;
        u += (landed - raw) * per_shift';
        subject_log_density += sum(log_stretch + room - softplus);
      }
      subject_log_density -= 0.5 * dot_self(to_vector(u));
    }
  }
}
model {
  vector[n_eta] eta;
  if (probing) {
    eta = probe_eta;
  } else {
    eta = append_row(to_vector(subject), fixed)[eta_source];
  }
  vector[n_rows] log_lik = rep_vector(0, 0); // <likelihood calls>
  if (probing) {
    target += dot_product(probe_weight, log_lik);
  } else {
    target += dot_product(weight, log_lik) + subject_log_density;
    for (i in 1 : n_coefficients) {
      real x = population[i];
      if (prior_scale[i] == 1) {
        target += prior_log_density(exp(x), family[i], prior_arguments[i]) + x;
      } else if (prior_scale[i] == 2) {
        target += prior_log_density(inv_logit(x), family[i], prior_arguments[i])
                  + log_inv_logit(x) + log1m_inv_logit(x);
      } else {
        target += prior_log_density(x, family[i], prior_arguments[i]);
      }
    }
    for (i in (n_coefficients + 1) : (n_coefficients + K)) {
      target += prior_log_density(abs(population[i]), family[i], prior_arguments[i]);
    }
    if (n_pairs > 0) {
      // LKJ makes the partial correlations independent and beta; this includes tanh's Jacobian.
      target += dot_product(partial_shape, log1m(square(tanh(tail(population, n_pairs)))));
    }
  }
}
generated quantities {
  vector[n_pairs] signed_correlation;
  if (n_pairs > 0) {
    signed_correlation = to_vector(tcrossprod(correlation_factor(tanh(tail(population, n_pairs)),
                                                                 partial_slot, earlier_columns)))[pair_cell];
  }
}
