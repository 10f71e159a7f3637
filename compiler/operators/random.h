#pragma once

#include "compiler/builder/builder.h"

// A seed fixes a sequence of draws, which starts anew with each load of the executable. Without one, every load
// differs.
namespace pliant {

using Seed = std::optional<int64_t>;

Value random_uniform(Builder& b, const Dims& shape, Seed seed);  // f64 in [0, 1).
Value random_normal(Builder& b, const Dims& shape, Seed seed);   // f64.
// These take f64 parameters, and give an f64 for each.
Value random_gamma(Builder& b, Value shapes);
Value random_poisson(Builder& b, Value rates);
Value random_binomial(Builder& b, Value trials, Value chances);
// i64 [rows, count]: classes drawn with the unnormalized log-probabilities in `logits` [rows, classes].
Value draw_classes(Builder& b, Value logits, const Dim& count, Seed seed);

}  // namespace pliant
