# run: fuse_epilogues
func @f(%x: f32[m, 8], %p: f32[1, 8, 16]) {
  %s: f32[m, 8] = matmul %x, %p
  %u: f32[m, 8] = update %x over(m) [i0, 0] = 0
  %y: f32[m, 8] = map %s[i0, i1] + %u[i0, i1]
  return %y
}
# expect: no change
