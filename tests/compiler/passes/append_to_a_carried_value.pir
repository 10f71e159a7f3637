# run: append_in_place remove_dead_code
func @f(%first: f32[n, 4], %row: f32[1, 4]) {
  %all: f32[total, 4] = loop 9, %first do(t, %rows: f32[k, 4]) {
    %more: f32[k + 1, 4] = concat %rows, %row axis 0
    yield %more
  }
  return %all
}
# expect:
func @f(%first: f32[n, 4], %row: f32[1, 4]) {
  %start: i64[1] = scalars n
  %buffer: f32[?, 4], %length: i64[1] = loop 9, %first, %start do(t, %rows: f32[?, 4], %used: i64[1]) {
    k in [0, 281474976710656] = read %used, 0
    %roomy: f32[$2, 4] = grow %rows, k + 1
    %more: f32[$2, 4] = update %roomy over(1, 4) [k, i1] = %row[0, i1]
    %now_used: i64[1] = scalars k + 1
    yield %more, %now_used
  }
  total in [0, 281474976710656] = read %length, 0
  %all: f32[total, 4] = view %buffer[i0, i1]
  return %all
}
