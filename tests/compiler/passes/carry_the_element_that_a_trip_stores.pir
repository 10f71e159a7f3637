# run: carry_last_store
func @f(%x: f32[n], %first: f32[n + 1]) {
  %all: f32[n + 1] = loop n, %first do(t, %table: f32[n + 1]) {
    %sum: f32[] = map min(min(%table[t], 1.0), %x[t])
    %next: f32[n + 1] = update %table over() [t + 1] = %sum[]
    yield %next
  }
  return %all
}
# expect:
func @f(%x: f32[n], %first: f32[n + 1]) {
  %place: f32[] = view %first[0]
  %start: f32[] = map %first[0]
  %all: f32[n + 1], %last: f32[] = loop n, %first, %start do(t, %table: f32[n + 1], %stored: f32[]) {
    %sum: f32[] = map min(min(1.0, %x[t]), %stored[])
    %next: f32[n + 1] = update %table over() [t + 1] = %sum[]
    yield %next, %sum
  }
  return %all
}
