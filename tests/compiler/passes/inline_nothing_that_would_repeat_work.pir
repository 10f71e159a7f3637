# run: inline_maps
func @f(%x: f32[n]) {
  %broadcast: f32[n] = map exp(%x[i0])
  %a: f32[8, n] = map -%broadcast[i1]
  %used_twice: f32[n] = map tanh(%x[i0])
  %b: f32[n] = map %used_twice[i0] + 1
  %c: f32[n] = map %used_twice[i0] * 2
  %outside: f32[n] = map sin(%x[i0])
  %d: f32[n] = loop 8, %x do(t, %sum: f32[n]) {
    %next: f32[n] = map %sum[i0] + %outside[i0]
    yield %next
  }
  return %a, %b, %c, %d
}
# expect: no change
