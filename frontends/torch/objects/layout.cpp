#include "frontends/torch/objects/layout.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "compiler/operators/basic.h"

namespace pliant::torch_import {
namespace {

constexpr int64_t kHeaviestStride = 256;  // A chain of views would make the formulas grow without end.

AxisOrder axes_of(const AxisOrder& order, size_t rank) {
  if (!order.empty()) return order;
  AxisOrder axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Dims strides_in(const Layout& layout, const Dims& shape) {
  return layout.strides ? *layout.strides : packed_strides(shape, layout.order.value_or(AxisOrder()));
}

Layout simplest(const std::optional<AxisOrder>& order, Dims strides, const Dims& shape) {
  if (!std::ranges::all_of(strides, [](const Dim& stride) { return stride.weight() <= kHeaviestStride; })) return {};
  Layout layout = order ? Layout::packed(*order) : Layout();
  layout.strides = std::move(strides);
  return order && lies_packed(layout, shape, *order) == 1 ? Layout::packed(*order) : layout;
}

// How far in memory the element at `position`, in row-major order, is from the first. An axis of `count` elements steps
// by that many positions.
Dim offset_of(const Dim& position, const Dim& count, const Dims& shape, const Dims& strides) {
  const Dims inner = packed_strides(shape, {});
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const std::optional<Dim> steps = divide_exactly(position, inner[axis]);
    if (steps && divide_exactly(shape[axis], *steps * count)) return *steps * strides[axis];
  }
  Dim offset = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    offset = offset + mod(floor_div(position, inner[axis]), shape[axis]) * strides[axis];
  return offset;
}

// `moves[n]` is the step in the tensor's index for one along axis n of its view. There is no order unless each axis of
// the view runs along one of its own, or is new and has one element.
std::optional<AxisOrder> order_of_view(const AxisOrder& order, const Dims& new_shape, const std::vector<Dims>& moves) {
  const auto moved_axes = [](const Dims& move) { return std::ssize(move) - std::ranges::count(move, Dim(0)); };
  AxisOrder result;
  for (const int64_t old : order) {
    const size_t before = result.size();
    for (int64_t axis = 0; axis < std::ssize(moves); ++axis)
      if (moves[axis][old] != 0) result.push_back(axis);
    if (result.size() > before + 1) return std::nullopt;
  }
  for (int64_t axis = std::ssize(moves) - 1; axis >= 0; --axis) {
    const bool is_new = moved_axes(moves[axis]) == 0 && new_shape[axis] == 1;
    if (is_new) result.insert(std::ranges::find(result, axis + 1), axis);
    const bool advances = std::ranges::any_of(moves[axis], [](const Dim& step) { return step.range().low > 0; });
    if (!is_new && (moved_axes(moves[axis]) != 1 || !advances)) return std::nullopt;
  }
  return result;
}

}  // namespace

Layout Layout::packed(AxisOrder axes) {
  return {.order = std::ranges::is_sorted(axes) ? AxisOrder() : std::move(axes)};
}

AxisOrder channels_last(int64_t rank) {
  AxisOrder order = axes_of({}, rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Layout layout_with(const std::vector<int64_t>& sizes, const std::vector<int64_t>& strides) {
  if (std::ranges::count(sizes, 0) > 0) return Layout::dense();
  AxisOrder order = axes_of({}, sizes.size());
  std::ranges::stable_sort(order, std::greater(), [&](int64_t axis) { return std::pair(strides[axis], sizes[axis]); });
  const bool repeats = std::ranges::count(strides, 0) > 0;
  return simplest(repeats ? std::nullopt : std::optional(order), {strides.begin(), strides.end()},
                  {sizes.begin(), sizes.end()});
}

Dims packed_strides(const Dims& shape, const AxisOrder& order) {
  const AxisOrder axes = axes_of(order, shape.size());
  Dims strides(shape.size());
  Dim inner = 1;
  for (const int64_t axis : std::views::reverse(axes)) {
    strides[axis] = inner;
    inner = inner * shape[axis];
  }
  return strides;
}

bool is_row_major(const Layout& layout, const Dims& shape) {
  if (!layout.order) return false;
  AxisOrder order = *layout.order;
  std::erase_if(order, [&](int64_t axis) { return shape[axis] == 1; });
  return std::ranges::is_sorted(order);
}

Dim lies_packed(const Layout& layout, const Dims& shape, const AxisOrder& order) {
  const Dims found = strides_in(layout, shape), wanted = packed_strides(shape, order);
  Dim holds = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    holds = both(holds, either(equal(shape[axis], 1), equal(found[axis], wanted[axis])));
  return holds;
}

// Two axes can be merged only if the outer one steps over exactly the inner one. Elsewhere the new shape must have an
// edge between its axes too.
Dim can_view(const Layout& layout, const Dims& shape, const Dims& new_shape) {
  const Dims strides = strides_in(layout, shape), inner = packed_strides(shape, {});
  const Dims edges = joined(packed_strides(new_shape, {}), {product(shape), 1});
  Dim holds = 1, span = 0;
  for (size_t axis = shape.size(); axis-- > 0;) {
    Dim fits = either(equal(shape[axis], 1), equal(strides[axis], span));
    if (std::ranges::count(edges, inner[axis]) > 0) fits = 1;
    for (const Dim& edge : edges) fits = either(fits, equal(edge, inner[axis]));
    holds = both(holds, fits);
    const Dim own = shape[axis] * strides[axis];
    span = strides[axis] == span || axis + 1 == shape.size() ? own : select(equal(shape[axis], 1), span, own);
  }
  return holds;
}

Layout after_reshape(const Layout& layout, const Dims& shape, const Dims& new_shape) {
  if (!layout.is_known()) return {};
  if (layout == Layout::dense() || lies_packed(layout, shape, {}) == 1) return Layout::dense();
  const Dims old_strides = strides_in(layout, shape);
  Dims strides = packed_strides(new_shape, {});
  for (size_t axis = 0; axis < strides.size(); ++axis)
    strides[axis] = offset_of(strides[axis], new_shape[axis], shape, old_strides);
  return simplest(is_row_major(layout, shape) ? std::optional(AxisOrder()) : std::nullopt, strides, new_shape);
}

Layout after_indexing(const Layout& layout, const Dims& shape, const Dims& new_shape,
                      const std::function<Dims(const Dims&)>& source) {
  if (!layout.is_known()) return {};
  const Dims origin(new_shape.size(), 0), first = source(origin), old_strides = strides_in(layout, shape);
  std::vector<Dims> moves;
  Dims strides;
  for (int64_t axis = 0; axis < std::ssize(new_shape); ++axis) {
    Dims& move = moves.emplace_back(source(replaced(origin, axis, 1)));
    std::ranges::transform(move, first, move.begin(), std::minus());
    strides.push_back(std::inner_product(move.begin(), move.end(), old_strides.begin(), Dim(0)));
  }
  return simplest(layout.order ? order_of_view(axes_of(*layout.order, shape.size()), new_shape, moves) : std::nullopt,
                  strides, new_shape);
}

Layout layout_of_pairs(Layout layout) {
  if (layout.order && !layout.order->empty()) layout.order->push_back(std::ssize(*layout.order));
  if (!layout.strides) return layout;
  for (Dim& stride : *layout.strides) stride = 2 * stride;
  layout.strides->emplace_back(1);
  return layout;
}

Layout layout_without_pairs(Layout layout) {
  if (layout.order) {
    std::erase(*layout.order, std::ssize(*layout.order) - 1);
    layout.order = Layout::packed(*layout.order).order;
  }
  if (!layout.strides) return layout;
  layout.strides->pop_back();
  for (Dim& stride : *layout.strides) stride = floor_div(stride, 2);
  return layout;
}

Layout view_or_dense(const Dim& is_view, const Layout& view, const Dims& shape) {
  if (!view.is_known()) return {};
  const Dims shared = strides_in(view, shape);
  Dims strides = packed_strides(shape, {});
  for (size_t axis = 0; axis < shape.size(); ++axis) strides[axis] = select(is_view, shared[axis], strides[axis]);
  return simplest(is_row_major(view, shape) ? std::optional(AxisOrder()) : std::nullopt, strides, shape);
}

}  // namespace pliant::torch_import
