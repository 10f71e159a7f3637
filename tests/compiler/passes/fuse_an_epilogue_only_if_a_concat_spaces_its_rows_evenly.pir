# run: fuse_epilogues
func @f(%x: f32[n, 1, 9, 8], %w: f32[3, 8]) {
  %s: f32[n, 9, 1, 8] = convolve %x, %w, 3, 1, 1, 1
  %even: f32[n, 9, 8] = map tanh(%s[i0, i1, 0, i2])
  %wider: f32[n, 9, 16] = concat %even, %even axis 2
  %t: f32[n, 9, 1, 8] = convolve %x, %w, 3, 1, 1, 1
  %uneven: f32[n, 9, 8] = map tanh(%t[i0, i1, 0, i2])
  %longer: f32[n, 18, 8] = concat %uneven, %uneven axis 1
  return %wider, %longer
}
# expect:
func @f(%x: f32[n, 1, 9, 8], %w: f32[3, 8]) {
  %s: f32[n, 9, 1, 8] = convolve %x, %w, 3, 1, 1, 1
  %even: f32[n, 9, 8] = fused map tanh(%s[i0, i1, 0, i2])
  %wider: f32[n, 9, 16] = concat %even, %even axis 2
  %t: f32[n, 9, 1, 8] = convolve %x, %w, 3, 1, 1, 1
  %uneven: f32[n, 9, 8] = map tanh(%t[i0, i1, 0, i2])
  %longer: f32[n, 18, 8] = concat %uneven, %uneven axis 1
  return %wider, %longer
}
