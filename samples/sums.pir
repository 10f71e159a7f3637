# A softmax over each row, and then a running sum down the rows.
func @main(%x: f32[rows, n]) -> ("total", "sums") {
  %top: f32[rows] = map reduce_max(i1 < n, %x[i0, i1])
  %e: f32[rows, n] = map exp(%x[i0, i1] - %top[i0])
  %scale: f32[rows] = map 1 / reduce_sum(i1 < n, %e[i0, i1])
  %zeros: f32[n] = map 0
  %total: f32[n], %sums: f32[rows, n] = loop rows, %zeros do(t, %sum: f32[n]) {
    %next: f32[n] = map %sum[i0] + %e[t, i0] * %scale[t]
    yield %next, %next
  }
  return %total, %sums
}
