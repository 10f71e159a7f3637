# run: append_in_place remove_dead_code
func @f(%first: i64[n], %tokens: i64[steps]) {
  %all: i64[total] = loop steps, %first do(t, %kept: i64[k]) {
    token = read %tokens, t
    %next: i64[m] = if le(1, token) {
      %item: i64[1] = scalars token
      %more: i64[k + 1] = concat %kept, %item axis 0
      yield %more
    } else {
      yield %kept
    }
    yield %next
  }
  return %all
}
# expect:
func @f(%first: i64[n], %tokens: i64[steps]) {
  %0: i64[steps] = map 0
  %1: i64[n + steps] = concat %first, %0 axis 0
  %2: i64[1] = scalars n
  %3: i64[n + steps], %4: i64[1] = loop steps, %1, %2 do(t, %5: i64[n + steps], %6: i64[1]) {
    k in [0, 281474976710656] = read %6, 0
    token = read %tokens, t
    %7: i64[n + steps], %8: i64[1] = if le(1, token) {
      %9: i64[n + steps] = update %5 over(1) [k] = token
      %10: i64[1] = scalars k + 1
      yield %9, %10
    } else {
      yield %5, %6
    }
    yield %7, %8
  }
  total in [0, 281474976710656] = read %4, 0
  %11: i64[total] = view %3[i0]
  return %11
}
