# run: inline_maps remove_dead_code
func @f(%x: f32[n]) {
  %e: f32[n] = map exp(%x[i0])
  %apart: f32[max(n // 2, 1)] = map reduce_sum(i1 < 2, load_if(%e[2 * i0 + i1], i1 < n))
  %s: f32[n] = map sin(%x[i0])
  %shared: f32[n] = map reduce_sum(i1 < 2, load_if(%s[i0 + i1], i0 + i1 < n))
  return %apart, %shared
}
# expect:
func @f(%x: f32[n]) {
  %apart: f32[max(n // 2, 1)] = map reduce_sum(i1 < 2, let c = i1 < n in select(c, exp(load_if(%x[2 * i0 + i1], c)), 0))
  %s: f32[n] = map sin(%x[i0])
  %shared: f32[n] = map reduce_sum(i1 < 2, load_if(%s[i0 + i1], i0 + i1 < n))
  return %apart, %shared
}
