# run: fuse_epilogues
func @f(%x: f32[47, 8], %p: f32[1, 8, 16]) {
  %s: f32[47, 8] = matmul %x, %p
  %y: f32[47, 8] = map tanh(%s[i0, i1])
  return %y
}
# expect: no change
