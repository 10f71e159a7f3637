func @main(%x: f32[seq, 4], %limit: i64[]) -> ("last", "all") {
  most = read %limit
  %0: f32[4] = map 0.0
  %1: f32[4], %2: f32[trips, 4], trips = loop seq, %0 do(t, %3: f32[4]) {
    %4: f32[4] = if eq(t, 0) {
      yield %3
    } else {
      %5: f32[4] = call @twice(%3)
      yield %5
    }
    %6: f32[4] = map %4[i0] + %x[t, i0]
    yield %6, %6 while le(t, most)
  }
  return %1, %2
}

func @twice(%x: f32[n]) -> ("y") {
  %0: f32[n] = map %x[i0] * 2.0
  return %0
}
