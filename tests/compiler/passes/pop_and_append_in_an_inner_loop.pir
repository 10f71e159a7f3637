# run: append_in_place remove_dead_code
func @f(%first: f32[n], %item: f32[1]) {
  %all: f32[total] = loop 9, %first do(t, %stack: f32[k]) {
    %popped: f32[k // 2] = view %stack[i0]
    %refilled: f32[m] = loop t, %popped do(u, %so_far: f32[j]) {
      %more: f32[j + 1] = concat %so_far, %item axis 0
      yield %more
    }
    yield %refilled
  }
  return %all
}
# expect:
func @f(%first: f32[n], %item: f32[1]) {
  %0: i64[1] = scalars n
  %1: f32[$0], %2: i64[1] = loop 9, %first, %0 do(t, %3: f32[$1], %4: i64[1]) {
    k in [0, 281474976710656] = read %4, 0
    %5: i64[1] = scalars k // 2
    %6: f32[$2], %7: i64[1] = loop t, %3, %5 do(u, %8: f32[$3], %9: i64[1]) {
      j in [0, 281474976710656] = read %9, 0
      %10: f32[$3] = update %8 over(0) [0] = 0.0
      %11: f32[$4] = grow %10, j + 1
      %12: f32[$4] = update %11 over(1) [j] = %item[0]
      %13: i64[1] = scalars j + 1
      yield %12, %13
    }
    yield %6, %7
  }
  total in [0, 281474976710656] = read %2, 0
  %14: f32[total] = view %1[i0]
  return %14
}
