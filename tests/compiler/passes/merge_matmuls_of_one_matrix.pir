# run: merge_products remove_dead_code
func @f(%x: f32[m, 4], %v: f32[1, 4, 16], %w: f32[2, 4, 16]) {
  %a: f32[m, 5] = matmul %x, %v
  %b: f32[m, 20] = matmul %x, %w
  return %a, %b
}
# expect:
func @f(%x: f32[m, 4], %v: f32[1, 4, 16], %w: f32[2, 4, 16]) {
  %both: f32[3, 4, 16] = concat %v, %w axis 0
  %all: f32[m, 36] = matmul %x, %both
  %a: f32[m, 5] = view %all[i0, i1]
  %b: f32[m, 20] = view %all[i0, i1 + 16]
  return %a, %b
}
