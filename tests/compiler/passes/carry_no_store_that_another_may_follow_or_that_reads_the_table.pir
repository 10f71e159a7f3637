# run: carry_last_store
func @f(%x: f32[n], %first: f32[n + 1]) {
  %twice: f32[n + 1] = loop n, %first do(t, %a: f32[n + 1]) {
    %sum: f32[] = map %a[t] + %x[t]
    %b: f32[n + 1] = update %a over() [t + 1] = %sum[]
    %c: f32[n + 1] = update %b over() [n] = 0.0
    yield %c
  }
  %moved: f32[n + 1] = loop n, %first do(u, %d: f32[n + 1]) {
    %seen: f32[] = map %d[u] * 2
    %e: f32[n + 1] = update %d over() [u + 1] = %d[0] + %seen[]
    yield %e
  }
  return %twice, %moved
}
# expect: no change
