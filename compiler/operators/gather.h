#pragma once

#include "compiler/builder/builder.h"

// Reading and writing elements at indices that are data. Indices may count from the end, and are checked.
namespace pliant {

// The slices of `x` along `axis` that `indices` names.
Value gather(Builder& b, Value x, Value indices, int64_t axis);
// result[i, j] = x[i, indices[i, j]], for axis 1.
Value gather_elements(Builder& b, Value x, Value indices, int64_t axis);
// The last axis of `indices` holds positions on the axes of `x` that follow the `batch_rank` shared ones.
Value gather_nd(Builder& b, Value x, Value indices, int64_t batch_rank);
// Reverses the first lengths[n] elements along `axis`, for each n along `batch_axis`.
Value reverse_prefixes(Builder& b, Value x, Value lengths, int64_t batch_axis, int64_t axis);
// The slices along `axis` for which `condition`, which may be shorter, holds.
Value compress(Builder& b, Value x, Value condition, int64_t axis);

// How an update meets the element that is there.
enum class Combine : uint8_t { replace, add, multiply, min, max };

// Writes each element of `updates`, in order, to the place in `x` that `address` gives for its index.
Value scatter(Builder& b, Value x, Value updates, Combine combine, const std::function<Exprs(const Dims&)>& address);
// These write where the gathers of the same names read.
Value scatter_elements(Builder& b, Value x, Value indices, Value updates, int64_t axis, Combine combine);
Value scatter_nd(Builder& b, Value x, Value indices, Value updates, Combine combine);
// Writes each updates[n] into cache[n] from starts[n] on along `axis`, or from 0 if `starts` is null.
Value write_to_cache(Builder& b, Value cache, Value updates, Value starts, int64_t axis, bool is_circular);

}  // namespace pliant
