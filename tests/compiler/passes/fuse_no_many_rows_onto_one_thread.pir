# run: fuse_maps
func @f(%x: f32[m, n]) {
  %sums: f32[m] = map reduce_sum(i1 < n, %x[i0, i1])
  %top: f32[] = map reduce_max(i0 < m, %sums[i0])
  %y: f32[m] = map %sums[i0] - %top[]
  return %y
}
func @small(%x: f32[4, 8]) {
  %sums: f32[4] = map reduce_sum(i1 < 8, %x[i0, i1])
  %top: f32[] = map reduce_max(i0 < 4, %sums[i0])
  return %top
}
# expect:
func @f(%x: f32[m, n]) {
  %sums: f32[m] = map reduce_sum(i1 < n, %x[i0, i1])
  %top: f32[] = map reduce_max(i0 < m, %sums[i0])
  %y: f32[m] = fused map %sums[i0] - %top[]
  return %y
}
func @small(%x: f32[4, 8]) {
  %sums: f32[4] = map reduce_sum(i1 < 8, %x[i0, i1])
  %top: f32[] = fused map reduce_max(i0 < 4, %sums[i0])
  return %top
}
