#pragma once

#include "compiler/ir/builder.h"

// With a seed, every run draws the same numbers, and each iteration of a loop its own. Without one, every run differs.
namespace pliant {

using Seed = std::optional<int64_t>;

Value random_uniform(Builder& b, const Dims& shape, Seed seed);  // f64 in [0, 1).
Value random_normal(Builder& b, const Dims& shape, Seed seed);   // f64.
// i64 [rows, count]: classes drawn with the unnormalized log-probabilities in `logits` [rows, classes].
Value draw_classes(Builder& b, Value logits, const Dim& count, Seed seed);

}  // namespace pliant
