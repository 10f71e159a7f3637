# The result of %b is unused, but %a needs it. Only %c needs %c.
# run: remove_dead_code
func @f(%x: f32[]) {
  %ya: f32[], %yb: f32[], %yc: f32[], %scan: f32[5] = loop 5, %x, %x, %x do(t, %a: f32[], %b: f32[], %c: f32[]) {
    %next_a: f32[] = map %a[] + %b[]
    %next_b: f32[] = map %b[] * 2
    %next_c: f32[] = map %c[] * 3
    yield %next_a, %next_b, %next_c, %next_c
  }
  return %ya
}
# expect:
func @f(%x: f32[]) {
  %ya: f32[], %yb: f32[] = loop 5, %x, %x do(t, %a: f32[], %b: f32[]) {
    %next_a: f32[] = map %a[] + %b[]
    %next_b: f32[] = map %b[] * 2
    yield %next_a, %next_b
  }
  return %ya
}
