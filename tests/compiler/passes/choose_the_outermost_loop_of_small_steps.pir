# run: choose_native_loops
func @f(%small: f32[4], %large: f32[500, 500], %x: f32[n]) {
  %a: f32[4], %b: f32[500, 500] = loop n, %small, %large do(t, %c: f32[4], %d: f32[500, 500]) {
    %e: f32[4] = loop n, %c do(u, %g: f32[4]) {
      %h: f32[4] = loop n, %g do(v, %i: f32[4]) {
        %j: f32[4] = map cos(%i[i0])
        yield %j
      }
      yield %h
    }
    %k: f32[500, 500] = map cos(%d[i0, i1])
    yield %e, %k
  }
  return %a, %b
}
# expect:
func @f(%small: f32[4], %large: f32[500, 500], %x: f32[n]) {
  %a: f32[4], %b: f32[500, 500] = loop n, %small, %large do(t, %c: f32[4], %d: f32[500, 500]) {
    %e: f32[4] = loop n, %c native do(u, %g: f32[4]) {
      %h: f32[4] = loop n, %g do(v, %i: f32[4]) {
        %j: f32[4] = map cos(%i[i0])
        yield %j
      }
      yield %h
    }
    %k: f32[500, 500] = map cos(%d[i0, i1])
    yield %e, %k
  }
  return %a, %b
}
