func @main(%x: f16[n]) -> ("output0") {
  %0: f16[n] = map bitcast<f16>(to_half<u16>(sqrt(from_half<f32>(bitcast<u16>(%x[i0])))))
  return %0
}
