# run: hoist_invariants remove_dead_code
func @f(%x: f32[n]) {
  %same: f32[n], %y: f32[3, n] = loop 3, %x do(t, %kept: f32[n]) {
    %e: f32[n] = map exp(%kept[i0])
    yield %kept, %e
  }
  return %same, %y
}
# expect:
func @f(%x: f32[n]) {
  %e: f32[n] = map exp(%x[i0])
  %y: f32[3, n] = loop 3 do(t) {
    yield %e
  }
  return %x, %y
}
