# run: fuse_epilogues
func @f(%x: f32[m, 8], %p: f32[1, 8, 16]) {
  %a: f32[m, 8] = matmul %x, %p
  %mirrored: f32[m, 8] = map %a[i0, i1] + %a[i0, 7 - i1]
  %b: f32[m, 8] = matmul %x, %p
  %wider: f64[m, 8] = map cast<f64>(%b[i0, i1])
  %c: f32[m, 8] = matmul %x, %p
  %summed: f32[m] = map reduce_sum(i1 < 8, %c[i0, i1])
  %returned: f32[m, 8] = matmul %x, %p
  %y: f32[m, 8] = map tanh(%returned[i0, i1])
  return %mirrored, %wider, %summed, %returned, %y
}
# expect: no change
