#pragma once

#include "compiler/operators/window.h"

// These take and give [N, C, spatial...].
namespace pliant {

Value max_pool(Builder& b, Value x, const Window& window);
// Where in all of `x` each of the `maxima` first is. With `is_column_major`, the spatial axes count in reverse.
Value max_pool_indices(Builder& b, Value x, Value maxima, const Window& window, bool is_column_major);
Value average_pool(Builder& b, Value x, const Window& window, bool counts_padding);
Value lp_pool(Builder& b, Value x, const Window& window, double p);

// Zeros of `shape`, with each element of `x` at its flat position in `indices`.
Value max_unpool(Builder& b, Value x, Value indices, const Dims& shape);

// Adds patches [N, C * taps, positions] back into images with the spatial `sizes`.
Value fold_patches(Builder& b, Value patches, const Window& window, const Dims& sizes);

}  // namespace pliant
