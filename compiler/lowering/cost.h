#pragma once

#include "compiler/ir/ir.h"

namespace pliant {

// Below this cost a kernel is never split over threads, so its outer loop keeps its fixed extent.
constexpr int64_t kAlwaysInline = 20'000;

// The rough cost of a map or an update, in the units of KernelCall::cost.
Dim cost_of(const Node& node);

// What a formula gives where the sizes that are not known yet are small.
int64_t when_small(const Dim& formula);

// A native loop multiplies by these while it waits for its state, so gathering many steps' rows would gain nothing.
inline bool are_tiny_weights(Value weights) {
  return weights.dtype() == DType::f32 && product(weights.shape()).range().high <= 1024;
}

}  // namespace pliant
