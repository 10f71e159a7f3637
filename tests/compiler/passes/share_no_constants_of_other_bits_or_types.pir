# run: share_common_nodes
func @f() {
  %zero: f32[] = constant [0.0]
  %negative_zero: f32[] = constant [-0.0]
  %integer: i32[] = constant [0]
  %vector: f32[1] = constant [0.0]
  return %zero, %negative_zero, %integer, %vector
}
# expect: no change
