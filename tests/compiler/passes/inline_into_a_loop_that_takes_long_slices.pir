# run: inline_maps remove_dead_code
func @f(%x: f32[n, 512], %y: f32[n, 4], %a: f32[512], %b: f32[4]) {
  %long: f32[n, 512] = map exp(%x[i0, i1])
  %short: f32[n, 4] = map exp(%y[i0, i1])
  %c: f32[512], %d: f32[4] = loop n, %a, %b do(t, %e: f32[512], %g: f32[4]) {
    %h: f32[512] = map %e[i0] * %long[t, i0]
    %i: f32[4] = map %g[i0] * %short[t, i0]
    yield %h, %i
  }
  return %c, %d
}
# expect:
func @f(%x: f32[n, 512], %y: f32[n, 4], %a: f32[512], %b: f32[4]) {
  %short: f32[n, 4] = map exp(%y[i0, i1])
  %c: f32[512], %d: f32[4] = loop n, %a, %b do(t, %e: f32[512], %g: f32[4]) {
    %h: f32[512] = map %e[i0] * exp(%x[t, i0])
    %i: f32[4] = map %g[i0] * %short[t, i0]
    yield %h, %i
  }
  return %c, %d
}
