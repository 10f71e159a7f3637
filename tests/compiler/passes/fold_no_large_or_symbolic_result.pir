# run: fold_constants
func @f(%x: f32[n]) {
  %c: f32[] = constant [2]
  %large: f32[1000, 1000] = map %c[] + 1
  %symbolic: f32[n] = map %c[] + 1
  return %large, %symbolic
}
# expect: no change
