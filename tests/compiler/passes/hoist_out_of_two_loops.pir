# run: hoist_invariants
func @f(%x: f32[n]) {
  %y: f32[n] = loop 3, %x do(s, %outer: f32[n]) {
    %z: f32[n] = loop 4, %outer do(t, %inner: f32[n]) {
      %fixed: f32[n] = map exp(%x[i0])
      %per_outer: f32[n] = map %fixed[i0] * cast<f32>(s)
      %next: f32[n] = map %inner[i0] + %per_outer[i0]
      yield %next
    }
    yield %z
  }
  return %y
}
# expect:
func @f(%x: f32[n]) {
  %fixed: f32[n] = map exp(%x[i0])
  %y: f32[n] = loop 3, %x do(s, %outer: f32[n]) {
    %per_outer: f32[n] = map %fixed[i0] * cast<f32>(s)
    %z: f32[n] = loop 4, %outer do(t, %inner: f32[n]) {
      %next: f32[n] = map %inner[i0] + %per_outer[i0]
      yield %next
    }
    yield %z
  }
  return %y
}
