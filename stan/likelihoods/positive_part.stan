// max(x, 0), exactly. The embedded engine takes five times as long over fmax.
vector positive_part(vector x) {
  return 0.5 * (x + abs(x));
}
