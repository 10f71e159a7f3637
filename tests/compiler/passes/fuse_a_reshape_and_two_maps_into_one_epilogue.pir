# run: fuse_epilogues
func @f(%x: f32[n, 1, 9, 8], %w: f32[3, 8]) {
  %s: f32[n, 9, 1, 8] = convolve %x, %w, 3, 1, 1, 1
  %r: f32[n, 9, 8] = reshape %s
  %t: f32[n, 9, 8] = map tanh(%r[i0, i1, i2])
  %y: f32[n, 9, 8] = map %t[i0, i1, i2] + %x[i0, 0, i1, i2]
  return %y
}
# expect:
func @f(%x: f32[n, 1, 9, 8], %w: f32[3, 8]) {
  %s: f32[n, 9, 1, 8] = convolve %x, %w, 3, 1, 1, 1
  %y: f32[n, 9, 8] = fused map tanh(%s[i0, i1, 0, i2]) + %x[i0, 0, i1, i2]
  return %y
}
