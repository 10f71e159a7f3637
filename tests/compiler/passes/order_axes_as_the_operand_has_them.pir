# run: order_axes remove_dead_code
func @f(%x: f32[n, 32]) {
  %y: f32[32, n] = map exp(%x[i1, i0])
  %z: f32[32] = map reduce_sum(i1 < n, %y[i0, i1])
  return %z
}
# expect:
func @f(%x: f32[n, 32]) {
  %y: f32[n, 32] = map exp(%x[i0, i1])
  %z: f32[32] = map reduce_sum(i1 < n, %y[i1, i0])
  return %z
}
