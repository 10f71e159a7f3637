#pragma once

#include <span>

#include "compiler/lowering/layout.h"
#include "vm/program/kernel.h"

namespace pliant {

// A kernel with the formulas for what it is called with.
struct KernelCall {
  Kernel kernel;
  Dims arguments;
  Dim range = 1;
  Dim cost = 0;                   // In FLOPs of a matmul that would take as long.
  std::vector<SourceId> sources;  // Those of its checks come first, in order.
};

// For an update, or for maps that are fused. A map that `is_needed` refuses is stored only if the kernel reads it back.
KernelCall describe_kernel(DimTable& table, std::span<Node* const> nodes, const LayoutOf& layout_of,
                           const std::function<bool(Value)>& is_needed);

// For pack, matmul, convolve and library. It leaves the StringTable to the caller.
KernelCall call_named_kernel(const Node& node, const LayoutOf& layout_of);

}  // namespace pliant
