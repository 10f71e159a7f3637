# run: fuse_maps
func @f(%x: f32[n]) {
  %a: f32[n] = map exp(%x[i0])
  %b: f32[n] = map %a[i0] + %a[n - 1 - i0]
  return %a, %b
}
# expect: no change
