# run: fuse_epilogues fuse_maps
func @f(%x: f32[m, 8], %p: f32[1, 8, 16], %z: f32[8]) {
  %s: f32[m, 8] = matmul %x, %p
  %scale: f32[8] = map exp(%z[i0])
  %y: f32[m, 8] = map %s[i0, i1] * %scale[i1]
  return %y
}
# expect:
func @f(%x: f32[m, 8], %p: f32[1, 8, 16], %z: f32[8]) {
  %scale: f32[8] = map exp(%z[i0])
  %s: f32[m, 8] = matmul %x, %p
  %y: f32[m, 8] = fused map %s[i0, i1] * %scale[i1]
  return %y
}
