metadata "note" = "a \"quote\", a \\, a\nbreak, a \x09 and é"

func @main(%x: f32[m, n], %w: f32[n, 20], %at: i64[k in [1, 8]], %scale: f32[] = f32[] [0.5]) -> ("y", "z") {
  check le(1, n), "x has {} columns", n  from "guard"
  check le(n * n, 9223372036854775806), "n * n overflows" overflow  from "guard"
  %0: f32[2, n, 16] = pack %w
  %1: f32[m, 20] = matmul %x, %0  from "dense", "bias"
  %2: f32[20, m] = view %1[i1, i0]
  %3: f32[20 * m] = reshape %2
  %4: f32[40 * m] = concat %3, %3 axis 0
  %5: f32[m] = map reduce_max(i1 < n, %x[i0, i1] * %scale[])
  %6: f32[m] = fused map select(%5[i0] < 0.0, -%5[i0], (%5[i0] - 1.0) / (2.0 - cast<f32>(i0)))
  %7: f32[k] = map %4[check_index(%at[i0], 40 * m)]
  %8: f32[m] = update %6 over(k) [check_index(%at[i0], m)] = %7[i0]
  %9: i64[2] = scalars (m + 1) // 2, min(m, n)
  return %8, %9
}
