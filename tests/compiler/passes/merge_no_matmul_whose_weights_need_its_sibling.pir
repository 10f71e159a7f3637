# run: merge_products
func @f(%x: f32[4, 4], %v: f32[1, 4, 16]) {
  %a: f32[4, 5] = matmul %x, %v
  %w: f32[1, 4, 16] = pack %a
  %b: f32[4, 5] = matmul %x, %w
  return %b
}
# expect: no change
