# run: fold_constants remove_dead_code
func @f() {
  %w: f32[3, 2] = constant [1, 2, 3, 4, 5, 6]
  %t: f32[2, 3] = view %w[i1, i0]
  %panels: f32[1, 2, 16] = pack %t
  return %panels
}
# expect:
func @f() {
  %panels: f32[1, 2, 16] = constant [1, 3, 5, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
                                     2, 4, 6, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]
  return %panels
}
