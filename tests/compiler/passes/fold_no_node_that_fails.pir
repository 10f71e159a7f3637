# The failure belongs to the run, which may never reach it.
# run: fold_constants
func @f() {
  %table: f32[2] = constant [1, 2]
  %at: i64[2] = constant [0, 5]
  %y: f32[2] = map %table[check_index(%at[i0], 2)]
  return %y
}
# expect: no change
