# run: inline_maps remove_dead_code
func @f(%x: f32[m, n]) {
  %e: f32[m, n] = map exp(%x[i0, i1])
  %rows: f32[m] = map reduce_sum(i1 < n, %e[i0, i1])
  %y: f32[] = map reduce_max(i0 < m, %rows[i0])
  return %y
}
# expect:
func @f(%x: f32[m, n]) {
  %y: f32[] = map reduce_max(i0 < m, reduce_sum(i1 < n, exp(%x[i0, i1])))
  return %y
}
