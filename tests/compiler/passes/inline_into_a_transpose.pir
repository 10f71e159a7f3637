# run: inline_maps remove_dead_code
func @f(%x: f32[m, n]) {
  %e: f32[m, n] = map exp(%x[i0, i1])
  %t: f32[n, m] = view %e[i1, i0]
  return %t
}
# expect:
func @f(%x: f32[m, n]) {
  %t: f32[n, m] = map exp(%x[i1, i0])
  return %t
}
