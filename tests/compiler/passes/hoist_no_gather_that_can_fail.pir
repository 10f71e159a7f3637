# run: hoist_invariants
func @f(%steps: f32[trips], %x: f32[n], %at: i64[]) {
  %y: f32[trips] = loop trips do(t) {
    %item: f32[] = map %x[check_index(%at[], n)]
    yield %item
  }
  return %y
}
# expect: no change
