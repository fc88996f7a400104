// The log density of reaching 0 after time u, without drift, from the middle of (0, 1). With
// x = 2 pi u, the series for short times is the one for long times at 1 / x. Error below 1e-10.
vector diffusion_from_middle(vector log_x) {
  vector[rows(log_x)] distance = abs(log_x);
  vector[rows(log_x)] exponent = -2 * pi() * exp(distance);
  vector[rows(log_x)] q = exp(exponent);
  return log(pi()) + 0.125 * exponent + 0.75 * (distance - log_x) - q .* (3 + q .* (4.5 + 4 * q));
}

// The same from start[side]. The short-time series is followed up to u = 0.4 and the long-time
// series from there on, so neither is used where it converges slowly and nothing branches.
vector diffusion_from_anywhere(vector u, vector start, array[] int side) {
  int N = rows(u);
  real seam = 0.4;
  real decay = -0.5 * square(pi());
  vector[rows(start)] second = 4 * cos(pi() * start);
  vector[rows(start)] third = 0.75 * square(second) - 3;
  second *= exp(3 * decay * seam);
  third *= exp(8 * decay * seam);
  vector[rows(start)] at_seam = log1p(second + third) + 0.5 * log(2 * pi());

  vector[N] overtime = positive_part(u - seam);
  vector[N] early = u - overtime;
  vector[N] late = decay * overtime;
  vector[N] w = start[side];
  vector[N] rate = -2 ./ early;
  vector[N] w_rate = w .* rate;
  vector[N] near = exp(rate - w_rate);
  vector[N] far = exp(rate + w_rate);
  vector[N] images = w + near .* (w - 2)
                     + far .* (w + 2 + near .* ((w - 4) .* square(near) + (w + 4) .* square(far)));
  vector[N] modes = 1 + second[side] .* exp(3 * late) + third[side] .* exp(8 * late);
  return log(images .* modes ./ (early .* sqrt(early))) + 0.25 * w .* w_rate + late - at_seam[side];
}

// Columns of eta: drift, bound, ndt, zr. `side` is a row's unit, counted on from the last unit
// for an upper response. At or below ndt the result is NaN, which the sampler rejects.
vector diffusion_log_lik(matrix eta, array[] int unit, data vector rt, array[] int side,
                         int biased) {
  int U = rows(eta);
  vector[U] drift = eta[ : , 1];
  vector[U] ndt = exp(eta[ : , 3]);
  vector[U] log_pace = -2 * eta[ : , 2];
  vector[U] reach = drift .* exp(eta[ : , 2]);
  vector[U] loss = 0.5 * square(drift);
  vector[size(unit)] t = rt - ndt[unit];
  vector[2 * U] level;
  vector[size(unit)] driftless;
  if (biased) {
    vector[2 * U] start = inv_logit(append_row(eta[ : , 4], -eta[ : , 4]));
    vector[U] pace = exp(log_pace);
    level = append_row(log_pace, log_pace) + append_row(-reach, reach) .* start;
    driftless = diffusion_from_anywhere(t .* pace[unit], start, side);
  } else {
    vector[U] log_scale = log_pace + log(2 * pi());
    level = append_row(log_pace - 0.5 * reach, log_pace + 0.5 * reach);
    driftless = diffusion_from_middle(log(t) + log_scale[unit]);
  }
  return driftless + level[side] - loss[unit] .* t;
}
