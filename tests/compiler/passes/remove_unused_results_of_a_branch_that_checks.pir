# run: remove_dead_code
func @f(%x: f32[n]) {
  %y: f32[n] = if le(n, 4) {
    check n, "x is empty"
    %e: f32[n] = map exp(%x[i0])
    yield %e
  } else {
    yield %x
  }
  return %x
}
# expect:
func @f(%x: f32[n]) {
  if le(n, 4) {
    check n, "x is empty"
    yield
  } else {
    yield
  }
  return %x
}
