func @main() -> ("f32") {
  %0: f32[8] = constant [0.1, -0.0, 1e-45, 3.4028235e+38, inf, -inf, nan, 0x7fc00001]
  %1: f64[2] = constant [0.1, 5e-324]
  %2: i64[2] = constant [-9223372036854775808, 9223372036854775807]
  %3: u64[] = constant [18446744073709551615]
  %4: i4[2] = constant [-8, 7]
  %5: f16[1, 1] = constant [0x3c00]
  %6: bool[2] = constant [true, false]
  %7: string[2] = constant ["", "# not a comment"]
  %8: u8[0, 3] = constant []
  return %0
}
