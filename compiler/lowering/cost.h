#pragma once

#include "compiler/ir/ir.h"

namespace pliant {

// Below this cost a kernel is never split over threads, so its outer loop keeps its fixed extent.
constexpr int64_t kAlwaysInline = 20'000;

// The rough cost of a map or an update, in the units of KernelCall::cost.
Dim cost_of(const Node& node);

}  // namespace pliant
