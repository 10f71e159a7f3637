# run: fold_constants remove_dead_code
func @f(%x: f32[2]) {
  %w: f32[2, 2] = constant [1, 2, 3, 4]
  %squares: f32[2, 2] = map %w[i0, i1] * %w[i0, i1]
  %sums: f32[2] = map reduce_sum(i1 < 2, %squares[i0, i1])
  %y: f32[2] = map %x[i0] + %sums[i0]
  return %y
}
# expect:
func @f(%x: f32[2]) {
  %sums: f32[2] = constant [5, 25]
  %y: f32[2] = map %x[i0] + %sums[i0]
  return %y
}
