#include "compiler/lowering/layout.h"

#include <utility>

namespace pliant {

Dim Layout::offset_of(const Dims& index) const {
  Dim offset = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) offset = offset + index[axis] * strides[axis];
  return offset;
}

Layout dense_layout(const Dim& address, const Dims& shape) {
  Layout layout{address, Dims(shape.size(), 1)};
  for (size_t axis = shape.size(); axis-- > 1;) layout.strides[axis - 1] = layout.strides[axis] * shape[axis];
  return layout;
}

Layout view_layout(const Node& view, const Layout& source) {
  const Dim offset = source.offset_of(*plain_index_of(view.body[0]));
  Layout layout{source.address + without_indices(offset) * size_of(view.result().dtype()), Dims(view.result().rank())};
  for (const Atom* leaf : offset.leaves())
    if (leaf->kind == AtomKind::index) layout.strides[leaf->number] = *coefficient_of(offset, leaf);
  return layout;
}

Layout part_layout(const Node& concat, const Layout& whole, const Dim& start) {
  return {whole.address + start * whole.strides[concat.number] * size_of(concat.result().dtype()), whole.strides};
}

Dims unravelled(const Dim& position, const Dims& sizes) {
  Dims index;
  Dim outer = 0;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const Dim steps = sizes[axis] == 1 ? outer : floor_div(position, product(std::span(sizes).subspan(axis + 1)));
    index.push_back(steps - std::exchange(outer, steps) * sizes[axis]);
  }
  return index;
}

bool is_dense(const Dims& shape, const Dims& strides) {
  const Dims dense = dense_layout(0, shape).strides;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (shape[axis] != 1 && strides[axis] != dense[axis]) return false;
  return true;
}

}  // namespace pliant
