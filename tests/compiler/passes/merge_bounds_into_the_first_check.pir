# run: merge_bounds
func @f(%x: f32[n], %y: f32[m]) {
  check le(1, n), "one of {}", n
  check le(2, m), "another size"
  check le(3, n), "three of {}", n
  check le(2, n), "two of {}", n
  check le(n, 9), "an upper bound"
  return %x
}
# expect:
func @f(%x: f32[n], %y: f32[m]) {
  check le(3, n), "three of {}", n
  check le(2, m), "another size"
  check le(n, 9), "an upper bound"
  return %x
}
