// cos(error - bias) - 1 for each row, where `bias_link` holds each unit's tan(bias / 2).
vector target_closeness(vector bias_link, array[] int unit, data vector error, int biased) {
  vector[size(unit)] closeness;
  if (biased) {
    vector[rows(bias_link)] bias = 2 * atan(bias_link);
    closeness = cos(error - bias[unit]) - 1;
  } else {
    closeness = cos(error) - 1;
  }
  return closeness;
}
