#pragma once

#include <functional>

#include "compiler/ir/ir.h"

namespace pliant {

// Where a tensor's elements are.
struct Layout {
  Dim address;   // In bytes.
  Dims strides;  // In elements.

  Dim offset_of(const Dims& index) const;
};

using LayoutOf = std::function<Layout(Value)>;

Layout dense_layout(const Dim& address, const Dims& shape);
Layout view_layout(const Node& view, const Layout& source);
// The place of the part that begins at `start` in the result of `concat`.
Layout part_layout(const Node& concat, const Layout& whole, const Dim& start);

// The index, along `sizes`, of the element that comes at `position` in row-major order.
Dims unravelled(const Dim& position, const Dims& sizes);

// Strides along an axis of size 1 do not matter.
bool is_dense(const Dims& shape, const Dims& strides);

}  // namespace pliant
