# run: transpose_short_rows remove_dead_code
func @f(%a: f32[m, 3], %b: f32[n, 3], %long: f32[n, 64]) {
  %near: f32[m, n] = map reduce_sum(i2 < 3, abs(%a[i0, i2] - %b[i1, i2]))
  %far: f32[n, n] = map reduce_sum(i2 < 64, abs(%long[i0, i2] - %long[i1, i2]))
  return %near, %far
}
# expect:
func @f(%a: f32[m, 3], %b: f32[n, 3], %long: f32[n, 64]) {
  %columns: f32[3, n] = map %b[i1, i0]
  %near: f32[m, n] = map reduce_sum(i2 < 3, abs(%a[i0, i2] - %columns[i2, i1]))
  %far: f32[n, n] = map reduce_sum(i2 < 64, abs(%long[i0, i2] - %long[i1, i2]))
  return %near, %far
}
