#pragma once

#include <algorithm>
#include <span>
#include <unordered_map>

#include "compiler/ir/ir.h"

namespace pliant {

// A matmul and the nodes after it that work row by row: each row of theirs needs only the same row of the others. A row
// is one index into `leading`.
struct RowChain {
  // For each leading axis, the axes of a tensor that run along it, outermost first.
  using RowAxes = std::vector<std::vector<size_t>>;

  // `nodes` follow each other in a region, and the first is a matmul. Other matmuls join if `takes_matmuls`.
  RowChain(const Module& module, std::span<Node* const> nodes, bool takes_matmuls);

  Dims leading;  // The first matmul's shape, without its columns.
  std::vector<Node*> members;
  std::unordered_map<Value, RowAxes> row_axes;
  std::vector<Node*> independent;  // Those among the members that can run before them all,
  std::vector<Node*> dependent;    // and those that can run after.

  size_t length() const { return members.size() + independent.size() + dependent.size(); }
};

// What is left of a shape or an index without the axes that run along the rows.
template <typename T>
std::vector<T> within_row(std::span<const T> all, const RowChain::RowAxes& row_axes) {
  std::vector<T> rest;
  for (size_t axis = 0; axis < all.size(); ++axis)
    if (std::ranges::none_of(row_axes, [&](const auto& axes) { return std::ranges::count(axes, axis) > 0; }))
      rest.push_back(all[axis]);
  return rest;
}

// The position along one leading axis of the element of a tensor at `index`.
Dim row_position(const Dims& shape, const Dims& index, std::span<const size_t> axes);

}  // namespace pliant
