# run: hoist_step_products remove_dead_code
func @f(%x: f32[9, 2, 80], %w: f32[1, 80, 16], %zero: f32[2, 5]) {
  %y: f32[2, 5] = loop 9, %zero do(t, %sum: f32[2, 5]) {
    %rows: f32[2, 80] = view %x[t, i0, i1]
    %result: f32[2, 5] = matmul %rows, %w
    %next: f32[2, 5] = map %sum[i0, i1] + %result[i0, i1]
    yield %next
  }
  return %y
}
# expect:
func @f(%x: f32[9, 2, 80], %w: f32[1, 80, 16], %zero: f32[2, 5]) {
  %rows: f32[18, 80] = reshape %x
  %all: f32[18, 5] = matmul %rows, %w
  %y: f32[2, 5] = loop 9, %zero do(t, %sum: f32[2, 5]) {
    %next: f32[2, 5] = map %sum[i0, i1] + %all[i0 + 2 * t, i1]
    yield %next
  }
  return %y
}
