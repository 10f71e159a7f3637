# run: find_attention remove_dead_code
func @f(%q: f32[m, 8], %k: f32[n, 8], %v: f32[n, 4], %padding: bool[n]) {
  %turned: f32[8, n] = view %k[i1, i0]
  %keys: f32[(n + 15) // 16, 8, 16] = pack %turned
  %products: f32[m, n] = matmul %q, %keys
  %mask: f32[m, n] = map select(i1 <= i0 & %padding[i1], 0.0, -inf)
  %scores: f32[m, n] = map %products[i0, i1] + %mask[i0, i1]
  %top: f32[m] = map reduce_max(i1 < n, %scores[i0, i1])
  %e: f32[m, n] = map exp(%scores[i0, i1] - %top[i0])
  %sum: f32[m] = map reduce_sum(i1 < n, %e[i0, i1])
  %weights: f32[m, n] = map %e[i0, i1] / %sum[i0]
  %values: f32[1, n, 16] = pack %v
  %y: f32[m, 4] = matmul %weights, %values
  return %y
}
# expect:
func @f(%q: f32[m, 8], %k: f32[n, 8], %v: f32[n, 4], %padding: bool[n]) {
  %queries: f32[1, 1, 1, m, 8] = view %q[i3, i4]
  %keys: f32[1, 1, 1, n, 8] = view %k[i3, i4]
  %values: f32[1, 1, 1, n, 4] = view %v[i3, i4]
  %a: f32[1, 1, 1, m, 4] = attention %queries, %keys, %values, 3, 0, 0 scoring %a + select(i4 <= i3 & %padding[i4], 0.0, -inf)
  %y: f32[m, 4] = view %a[0, 0, 0, i0, i1]
  return %y
}
