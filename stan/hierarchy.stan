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

  // For each subject's precision U U', with U upper triangular: U'^-1 (U^-1 pull + signs .* z),
  // and then det(U)^2. Gaussian elimination from the last term, for all J subjects at once. The
  // vectors hold one J-vector after another; `precision` has the lower triangle, row by row.
  vector solve_each(vector precision, vector pull, matrix z, vector signs, array[] int entry_row,
                    array[] int entry_column) {
    int J = rows(z);
    int K = cols(z);
    vector[rows(precision)] left = precision;
    vector[J * K] solved = pull;
    vector[J] determinant;
    for (back in 1 : K) {
      int k = K + 1 - back;
      int earlier = (k - 1) * J;
      int entries = (k * (k - 1)) %/% 2;
      vector[J] pivot = segment(left, entries * J + earlier + 1, J);
      vector[J] own = segment(solved, earlier + 1, J);
      solved[(earlier + 1) : (earlier + J)] = (own + signs[k] * z[ : , k] .* sqrt(pivot)) ./ pivot;
      determinant = back == 1 ? pivot : determinant .* pivot;
      if (k > 1) {
        matrix[J, k - 1] coupling = to_matrix(segment(left, entries * J + 1, earlier), J, k - 1);
        matrix[J, k - 1] slope = coupling ./ rep_matrix(pivot, k - 1);
        left[1 : (entries * J)] -= to_vector(slope[ : , entry_row[1 : entries]]
                                             .* coupling[ : , entry_column[1 : entries]]);
        left[(entries * J + 1) : (entries * J + earlier)] = to_vector(slope);
        solved[1 : earlier] -= to_vector(slope .* rep_matrix(own, k - 1));
      }
    }
    for (k in 2 : K) {
      int earlier = (k - 1) * J;
      vector[earlier] slope = segment(left, ((k * (k - 1)) %/% 2) * J + 1, earlier);
      solved[(earlier + 1) : (earlier + J)] -= to_matrix(slope .* head(solved, earlier), J, k - 1)
                                               * rep_vector(1, k - 1);
    }
    return append_row(solved, determinant);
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
  int n_means; // subjects of one group share theirs
  matrix[n_means, n_coefficients] design;
  array[J * D] int mean_source;
  int<lower=0, upper=1> coded; // 0 if `coding` is the identity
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

  // How z becomes the subjects' deviations, given the likelihood's Gaussian approximation in the K
  // coded terms: 0 not at all, 1 by one information matrix for all subjects, 2 by one each, and
  // 3 by a fixed linear map, the tangent of 2.
  int<lower=0, upper=3> conditioning;
  int n_pulls;
  vector[n_pulls] score;
  matrix[n_pulls, n_coefficients] information_times_design;
  matrix[conditioning == 1 ? K : 0, K] mean_information;
  int n_entries;
  vector[conditioning == 2 ? J * n_entries : 0] information;
  array[n_entries] int entry_row;
  array[n_entries] int entry_column;
  array[n_entries] int entry_cell;
  array[K] int backwards;
  vector[conditioning == 3 ? J * K : 0] deviation_at_centre;
  matrix[conditioning == 3 ? J * K : 0, n_coefficients + K + n_pairs] deviation_per_standard;
  matrix[conditioning == 3 ? J * K : 0, K] deviation_per_z;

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
    subject = to_matrix((design * coefficients)[mean_source], J, D);
    if (K > 0) {
      vector[K] signed_sd = segment(population, n_coefficients + 1, K);
      matrix[K, K] root = diag_matrix(signed_sd);
      matrix[K, K] inverse_root = diag_matrix(inv(signed_sd));
      matrix[J, K] deviation;
      if (n_pairs > 0) {
        root = diag_pre_multiply(signed_sd, correlation_factor(tanh(tail(population, n_pairs)),
                                                               partial_slot, earlier_columns));
        inverse_root = mdivide_left_tri_low(root, identity_matrix(K));
      }
      if (conditioning == 3) {
        vector[J * K] linear = deviation_at_centre + deviation_per_standard * standard;
        for (k in 1 : K) {
          linear += deviation_per_z[ : , k] .* to_vector(rep_matrix(z[ : , k], K));
        }
        deviation = to_matrix(linear, J, K);
      } else if (conditioning) {
        vector[K] signs = signed_sd ./ abs(signed_sd);
        matrix[K, K] precision = crossprod(inverse_root);
        vector[J * K] pull = score - information_times_design * coefficients;
        if (conditioning == 2) {
          vector[J * n_entries] each = information
                                       + to_vector(rep_matrix(to_row_vector(precision)[entry_cell], J));
          vector[J * K + J] solved = solve_each(each, pull, z, signs, entry_row, entry_column);
          deviation = to_matrix(head(solved, J * K), J, K);
          subject_log_density -= 0.5 * sum(log(tail(solved, J)));
        } else {
          matrix[K, K] C = cholesky_decompose((mean_information + precision)[backwards, backwards]);
          matrix[K, K] U_inverse = mdivide_left_tri_low(C, identity_matrix(K))[backwards, backwards];
          deviation = (to_matrix(pull, J, K) * U_inverse' + z .* rep_matrix(signs', J)) * U_inverse;
          subject_log_density -= J * sum(log(diagonal(C)));
        }
      } else {
        deviation = z * root';
      }
      if (conditioning) {
        subject_log_density -= J * sum(log(abs(diagonal(root))));
      }
      if (coded) {
        subject += deviation * coding';
      } else {
        subject += deviation;
      }
      if (n_bounded > 0) {
        // A softplus keeps a value below its bound; the density is taken where it lands. The map
        // touches the identity at the subject's mode, and straightens as the population's SD
        // shrinks, where any bend would make a funnel.
        matrix[K, n_bounded] per_shift = inverse_root * bounded_decoding;
        matrix[J, n_bounded] mode_room = diag_post_multiply(mode_gap, sqrt(columns_dot_self(per_shift)));
        matrix[J, n_bounded] mode_softplus = log1p_exp(mode_room);
        matrix[J, n_bounded] log_stretch = mode_softplus - mode_room;
        matrix[J, n_bounded] scale = mode_gap ./ mode_softplus;
        matrix[J, n_bounded] raw = subject[ : , bounded];
        matrix[J, n_bounded] room = mode_room + (bound - mode_gap - raw) .* exp(log_stretch) ./ scale;
        matrix[J, n_bounded] softplus = log1p_exp(room);
        matrix[J, n_bounded] landed = bound - scale .* softplus;
        subject[ : , bounded] = landed;
        deviation += (landed - raw) * bounded_decoding';
        subject_log_density += sum(log_stretch + room - softplus);
      }
      if (n_pairs > 0) {
        subject_log_density -= 0.5 * dot_self(to_vector(deviation * inverse_root'));
      } else {
        subject_log_density -= 0.5 * (columns_dot_self(deviation) * inv_square(signed_sd));
      }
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
