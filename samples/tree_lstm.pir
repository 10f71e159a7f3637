# A binary Tree-LSTM (Tai, Socher and Manning, 2015) as a recursive function. It gives the state of the root.
#
#   ./dev exec pliant run samples/tree_lstm.pir --dim leaves=2 --dim inner=1 --dim width=300 --dim hidden=150
#
# Nodes are numbered with the leaves first and the root last. Row k of `children` belongs to node leaves + k.
# A leaf's gates are input, output and candidate. An inner node adds a forget gate for each child.

func @main(%words: f32[leaves, width], %children: i64[inner, 2],
           %leaf_weights: f32[3, width, hidden], %leaf_bias: f32[3, hidden],
           %inner_weights: f32[5, 2, hidden, hidden], %inner_bias: f32[5, hidden]) -> ("h", "c") {
  check le(1, leaves), "a tree needs a leaf"
  let panels = (hidden + 15) // 16
  %leaf_packed: f32[3, panels, width, 16] = pack %leaf_weights
  %joined: f32[5, 2 * hidden, hidden] = reshape %inner_weights
  %inner_packed: f32[5, panels, 2 * hidden, 16] = pack %joined
  %root: i64[] = scalars leaves + inner - 1
  %h: f32[hidden], %c: f32[hidden] =
      call @encode(%root, %words, %children, %leaf_bias, %leaf_packed, %inner_bias, %inner_packed)
  return %h, %c
}

func @encode(%node: i64[], %words: f32[leaves, width], %children: i64[inner, 2],
             %leaf_bias: f32[3, hidden], %leaf_packed: f32[3, (hidden + 15) // 16, width, 16],
             %inner_bias: f32[5, hidden], %inner_packed: f32[5, (hidden + 15) // 16, 2 * hidden, 16]) {
  node = read %node
  %h: f32[hidden], %c: f32[hidden] = if le(node + 1, leaves) {
    %word: f32[3, 1, width] = view %words[node, i2]
    %bias: f32[3, 1, hidden] = view %leaf_bias[i0, i2]
    %gates: f32[3, 1, hidden] = matmul %word, %leaf_packed, %bias
    %cell: f32[hidden] = map sigmoid(%gates[0, 0, i0]) * tanh(%gates[2, 0, i0])
    %out: f32[hidden] = map sigmoid(%gates[1, 0, i0]) * tanh(%cell[i0])
    yield %out, %cell
  } else {
    left = read %children, node - leaves, 0
    right = read %children, node - leaves, 1
    check min(le(0, min(left, right)), le(max(left, right) + 1, node)),
        "the children of node {} must come before it, but are {} and {}", node, left, right
    %left: i64[] = scalars left
    %right: i64[] = scalars right
    %left_h: f32[hidden], %left_c: f32[hidden] =
        call @encode(%left, %words, %children, %leaf_bias, %leaf_packed, %inner_bias, %inner_packed)
    %right_h: f32[hidden], %right_c: f32[hidden] =
        call @encode(%right, %words, %children, %leaf_bias, %leaf_packed, %inner_bias, %inner_packed)

    %both: f32[2 * hidden] = concat %left_h, %right_h axis 0
    %rows: f32[5, 1, 2 * hidden] = view %both[i2]
    %bias: f32[5, 1, hidden] = view %inner_bias[i0, i2]
    %gates: f32[5, 1, hidden] = matmul %rows, %inner_packed, %bias
    %cell: f32[hidden] = map sigmoid(%gates[0, 0, i0]) * tanh(%gates[2, 0, i0])
        + sigmoid(%gates[3, 0, i0]) * %left_c[i0] + sigmoid(%gates[4, 0, i0]) * %right_c[i0]
    %out: f32[hidden] = map sigmoid(%gates[1, 0, i0]) * tanh(%cell[i0])
    yield %out, %cell
  }
  return %h, %c
}
