# run: share_common_nodes
func @f(%x: f32[n]) {
  %outer: f32[n] = map exp(%x[i0])
  %y: f32[n] = if n {
    %again: f32[n] = map exp(%x[i0])
    %a: f32[n] = map -%again[i0]
    yield %a
  } else {
    %b: f32[n] = map -%outer[i0]
    yield %b
  }
  return %y
}
# expect:
func @f(%x: f32[n]) {
  %outer: f32[n] = map exp(%x[i0])
  %y: f32[n] = if n {
    %a: f32[n] = map -%outer[i0]
    yield %a
  } else {
    %b: f32[n] = map -%outer[i0]
    yield %b
  }
  return %y
}
