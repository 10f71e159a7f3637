# run: fuse_maps
func @f(%x: f32[m, n]) {
  %top: f32[m] = map reduce_max(i1 < n, %x[i0, i1])
  %e: f32[m, n] = map exp(%x[i0, i1] - %top[i0])
  %sum: f32[m] = map reduce_sum(i1 < n, %e[i0, i1])
  %y: f32[m, n] = map %e[i0, i1] / %sum[i0]
  return %y
}
# expect:
func @f(%x: f32[m, n]) {
  %top: f32[m] = map reduce_max(i1 < n, %x[i0, i1])
  %e: f32[m, n] = fused map exp(%x[i0, i1] - %top[i0])
  %sum: f32[m] = fused map reduce_sum(i1 < n, %e[i0, i1])
  %y: f32[m, n] = fused map %e[i0, i1] / %sum[i0]
  return %y
}
