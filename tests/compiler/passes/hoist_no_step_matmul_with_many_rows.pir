# run: hoist_step_products
func @f(%x: f32[n, 64, 80], %w: f32[1, 80, 16]) {
  %y: f32[n, 64, 5] = loop n do(t) {
    %rows: f32[64, 80] = view %x[t, i0, i1]
    %result: f32[64, 5] = matmul %rows, %w
    yield %result
  }
  return %y
}
# expect: no change
