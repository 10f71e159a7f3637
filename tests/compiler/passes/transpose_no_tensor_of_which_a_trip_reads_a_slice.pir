# run: transpose_short_rows
func @f(%x: f32[n, 16, 3], %q: f32[8, 3]) {
  %all: f32[n, 8, 16] = loop n do(t) {
    %near: f32[8, 16] = map reduce_sum(i2 < 3, abs(%q[i0, i2] - %x[t, i1, i2]))
    yield %near
  }
  return %all
}
# expect: no change
