#pragma once

#include "compiler/builder/builder.h"

namespace pliant {

// One matmul that does the work of `matmul` for several trips of a loop. `rows` has the first operand of each trip,
// along a new first axis. `addend` is stacked likewise, or is the same for all trips, or null.
inline Value stacked_matmul(Builder& b, const Node& matmul, Value rows, Value packed, Value addend) {
  const Dim &each = matmul.result().dim(0), &columns = matmul.result().dim(1);
  const Dim count = rows.dim(0) * each;
  if (addend && addend.rank() == 3) {
    addend = b.reshape(addend, {count, columns});
  } else if (addend) {
    addend = b.map({count, columns}, [&](const Dims& i) { return addend[{mod(i[0], each), i[1]}]; });
  }
  const Value all = b.packed_matmul(b.reshape(rows, {count, rows.dim(2)}), packed, columns, addend, matmul.dims);
  all.node()->absorbed = matmul.absorbed;
  return all;
}

}  // namespace pliant
