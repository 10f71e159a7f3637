# run: find_attention remove_dead_code
func @f(%q: f32[m, 8], %k: f32[n, 8], %v: f32[n, 4]) {
  %turned: f32[8, n] = view %k[i1, i0]
  %keys: f32[(n + 15) // 16, 8, 16] = pack %turned
  %scores: f32[m, n] = matmul %q, %keys
  %top: f32[m] = map reduce_max(i1 < n, %scores[i0, i1])
  %e: f32[m, n] = map exp(%scores[i0, i1] - %top[i0])
  %sum: f32[m] = map reduce_sum(i1 < n, %e[i0, i1])
  %weights: f32[m, n] = map %e[i0, i1] / %sum[i0]
  %values: f32[1, n, 16] = pack %v
  %y: f32[m, 4] = matmul %weights, %values
  return %y, %weights
}
# expect: no change
