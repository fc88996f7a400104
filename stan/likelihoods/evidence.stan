// Log probabilities of evidence distributions, accurate far into both tails and free of branches
// on parameters. The codes are those of models/families/evidence.py: 1 normal, 2 logistic,
// 3 gumbel_min and 4 its mirror image, gumbel_max.

// exp(x), continued by its tangent where a probability is already below exp(-1e43).
vector evidence_exp(vector x) {
  vector[rows(x)] excess = positive_part(x - 100);
  return exp(x - excess) .* (1 + excess);
}

// log(1 - exp(-exp(x))), which is x to 13 digits below -30, and 0 above 4.
vector evidence_gumbel_min_below(vector x) {
  vector[rows(x)] deficit = positive_part(-30 - x);
  return log(-expm1(-exp(x + deficit - positive_part(x - 4)))) - deficit;
}

// log(1 - exp(-x)). The floor keeps it finite where rounding has closed a narrow gap.
vector evidence_log_share(vector x) {
  return log(1e-100 - expm1(-abs(x)));
}

vector evidence_above(vector z, int dist) {
  if (dist == 1) {
    // erfc underflows at 38, so Mills' series takes over at 30.
    vector[rows(z)] excess = positive_part(z - 30);
    vector[rows(z)] far = 30 + excess;
    return log(erfc((z - excess) / sqrt2()) .* (15 + 1.0 / 60) ./ (far + 1 ./ far))
           - excess .* (30 + 0.5 * excess);
  } else if (dist == 2) {
    return -positive_part(z) - log1p(exp(-abs(z)));
  } else if (dist == 3) {
    return -evidence_exp(z);
  } else {
    return evidence_gumbel_min_below(-z);
  }
}

vector evidence_below(vector z, int dist) {
  return evidence_above(-z, dist < 3 ? dist : 7 - dist);
}

vector evidence_gumbel_min_between(vector low, vector high) {
  return evidence_gumbel_min_below(high + evidence_log_share(high - low)) - evidence_exp(low);
}

vector evidence_between(vector low, vector high, int dist) {
  if (dist == 1) {
    // Mirrored into the upper tail, where the difference does not cancel.
    vector[rows(low)] middle = 0.5 * abs(low + high);
    vector[rows(low)] half = 0.5 * (high - low);
    vector[rows(low)] near = evidence_above(middle - half, 1);
    return near + evidence_log_share(near - evidence_above(middle + half, 1));
  } else if (dist == 2) {
    return evidence_below(high, 2) + evidence_above(low, 2) + evidence_log_share(high - low);
  } else if (dist == 3) {
    return evidence_gumbel_min_between(low, high);
  } else {
    return evidence_gumbel_min_between(-high, -low);
  }
}

// The masses below, above and between the listed thresholds, in that order.
vector evidence_masses(vector z, int dist, array[] int below, array[] int above, array[] int low,
                       array[] int high) {
  vector[size(below) + size(above)] tails = append_row(evidence_below(z[below], dist),
                                                       evidence_above(z[above], dist));
  if (size(low) > 0) {
    return append_row(tails, evidence_between(z[low], z[high], dist));
  } else {
    return tails;
  }
}
