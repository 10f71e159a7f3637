# run: remove_dead_code
func @f(%x: f32[n], %k: i64[]) {
  %a: f32[n] = map exp(%x[i0])
  %b: f32[n] = map -%a[i0]
  unused = read %k
  checked = read %k
  check le(checked, n), "{} is too large", checked
  return %x
}
# expect:
func @f(%x: f32[n], %k: i64[]) {
  checked = read %k
  check le(checked, n), "{} is too large", checked
  return %x
}
