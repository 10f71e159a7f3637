#pragma once

#include "compiler/builder/builder.h"

// Sorting and searching. NaN comes after every number.
namespace pliant {

// i64[rank, count]: the indices of the elements that are not zero, in row-major order.
Value nonzero(Builder& b, Value x);

struct Ranked {
  Value values;
  Value indices;
};
// The `k` first elements along `axis`, in order. Of equal elements the earlier comes first.
Ranked top_k(Builder& b, Value x, const Dim& k, int64_t axis, bool is_descending);

struct Distinct {
  Value values;
  Value firsts;    // Where each value first is.
  Value group_of;  // For each slice, which of the values it is.
  Value sizes;     // How often each value occurs.
};
// The distinct slices along `axis`: sorted, or as they first appear.
Distinct distinct(Builder& b, Value x, int64_t axis, bool is_sorted);

// For each row of `wanted` [..., width], the position of the first equal row in the constant `table` [size, width], or
// `size` if there is none. NaN equals NaN.
Value find_rows(Builder& b, Value table, Value wanted);

}  // namespace pliant
