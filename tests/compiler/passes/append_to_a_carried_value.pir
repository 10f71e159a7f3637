# run: append_in_place remove_dead_code
func @f(%first: f32[n, 4], %row: f32[1, 4]) {
  %all: f32[total, 4] = loop 9, %first do(t, %rows: f32[k, 4]) {
    %more: f32[k + 1, 4] = concat %rows, %row axis 0
    yield %more
  }
  return %all
}
# expect: no change
