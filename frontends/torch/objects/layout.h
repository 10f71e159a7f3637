#pragma once

#include <functional>

#include "compiler/shape/dim.h"

namespace pliant::torch_import {

// Axes, from the outermost in memory to the innermost. An empty one is row-major, at any rank.
using AxisOrder = std::vector<int64_t>;

// How PyTorch would have a tensor's elements in memory. That decides whether `reshape` and `contiguous` share them, and
// says nothing of where Pliant puts them. With neither member it is unknown.
struct Layout {
  static Layout packed(AxisOrder axes);
  static Layout dense() { return packed({}); }

  bool is_known() const { return order || strides; }
  bool is_packed() const { return order && !strides; }

  std::optional<AxisOrder> order;
  std::optional<Dims> strides;  // Unless the elements lie without gaps, in that order.

  friend bool operator==(const Layout&, const Layout&) = default;
};

AxisOrder channels_last(int64_t rank);
// Of a tensor that a file stores with these strides.
Layout layout_with(const std::vector<int64_t>& sizes, const std::vector<int64_t>& strides);
Dims packed_strides(const Dims& shape, const AxisOrder& order);
// Whether the axes that may have more than one element are in row-major order.
bool is_row_major(const Layout& layout, const Dims& shape);

// These two take a known layout. The first is PyTorch's `is_contiguous`, for a tensor that is not empty.
Dim lies_packed(const Layout& layout, const Dims& shape, const AxisOrder& order);
Dim can_view(const Layout& layout, const Dims& shape, const Dims& new_shape);

// The layouts of views. `source` takes an index of the view to one of the tensor, and is affine.
Layout after_reshape(const Layout& layout, const Dims& shape, const Dims& new_shape);
Layout after_indexing(const Layout& layout, const Dims& shape, const Dims& new_shape,
                      const std::function<Dims(const Dims&)>& source);
// Between the layout of a complex tensor and that of its pairs.
Layout layout_of_pairs(Layout layout);
Layout layout_without_pairs(Layout layout);
// The layout `view` where `is_view` holds, and dense elsewhere.
Layout view_or_dense(const Dim& is_view, const Layout& view, const Dims& shape);

}  // namespace pliant::torch_import
