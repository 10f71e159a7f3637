# run: fuse_maps
func @f(%x: f32[n], %other: f32[m]) {
  %a: f32[n] = map exp(%x[i0])
  %b: f32[m] = map -%other[i0]
  %c: f32[n] = map tanh(%x[i0])
  return %a, %b, %c
}
# expect:
func @f(%x: f32[n], %other: f32[m]) {
  %b: f32[m] = map -%other[i0]
  %a: f32[n] = map exp(%x[i0])
  %c: f32[n] = fused map tanh(%x[i0])
  return %a, %b, %c
}
