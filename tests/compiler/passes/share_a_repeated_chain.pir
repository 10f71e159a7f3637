# run: share_common_nodes
func @f(%x: f32[n]) {
  %a: f32[n] = map exp(%x[i0])
  %b: f32[n] = map exp(%x[i0])
  %c: f32[n] = map %a[i0] + 1
  %d: f32[n] = map %b[i0] + 1
  return %c, %d
}
# expect:
func @f(%x: f32[n]) {
  %a: f32[n] = map exp(%x[i0])
  %c: f32[n] = map %a[i0] + 1
  return %c, %c
}
