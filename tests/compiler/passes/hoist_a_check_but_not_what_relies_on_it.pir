# run: hoist_invariants
func @f(%steps: f32[trips], %x: f32[n]) {
  %y: f32[trips] = loop trips do(t) {
    check le(1, n), "x is empty"
    %first: f32[] = map -%x[0]
    yield %first
  }
  return %y
}
# expect:
func @f(%steps: f32[trips], %x: f32[n]) {
  check max(le(1, n), le(trips, 0)), "x is empty"
  %y: f32[trips] = loop trips do(t) {
    %first: f32[] = map -%x[0]
    yield %first
  }
  return %y
}
