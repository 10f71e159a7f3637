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
  // At most one, whose address and arguments follow these. Its first matrix::kBlockSlots arguments are left out.
  std::vector<KernelCall> inner;
};

// For an update, or for maps that are fused. A map that `is_needed` refuses is stored only if the kernel reads it back.
KernelCall describe_kernel(DimTable& table, std::span<Node* const> nodes, const LayoutOf& layout_of,
                           const std::function<bool(Value)>& is_needed);

// A kernel that a matrix kernel calls on a block, to replace each element by `element`. There, `block` stands for the
// element as it is, and the indices for its place: three along the batch axes, then its row and its column.
KernelCall describe_block_kernel(DimTable& table, const Node& node, const Expr& element, Value block,
                                 const Dims& indices, const LayoutOf& layout_of);

// For pack, matmul, convolve, attention and library, with any map that is fused to it. It leaves the StringTable to
// the caller.
KernelCall call_named_kernel(DimTable& table, std::span<Node* const> nodes, const LayoutOf& layout_of);

}  // namespace pliant
