#pragma once

#include "compiler/builder/builder.h"
#include "compiler/operators/forest.h"

namespace pliant {

enum class Aggregate : uint8_t { average, sum, min, max };

// [rows, targets]: the votes of the leaves that each row of `x` [rows, features] reaches, combined in the order of the
// trees. A target that gets no vote has 0. The result is f64 if `x` is, and otherwise f32.
Value forest_scores(Builder& b, Forest forest, Value x, Aggregate aggregate);

}  // namespace pliant
