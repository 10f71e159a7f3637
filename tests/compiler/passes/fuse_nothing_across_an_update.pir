# run: fuse_maps
func @f(%x: f32[4]) {
  %a: f32[4] = map exp(%x[i0])
  %u: f32[4] = update %x over(2) [i0] = 0
  %b: f32[4] = map %a[i0] + %u[i0]
  return %a, %b
}
# expect: no change
