#include "compiler/stateful/timeline.h"

#include <algorithm>

#include "vm/core/tensor.h"

namespace pliant {

Timeline::Timeline(DimTable& dims, const Atom* length)
    : dims_(dims), length_(length), nonempty_(dims.symbol({1, kMaxElements})) {}

Dim Timeline::simplified(const Dim& dim) const {
  return substitute(dim, [&](const Atom& leaf) -> std::optional<Dim> {
    if (&leaf == length_) return nonempty_;
    if (leaf.kind != AtomKind::index) return std::nullopt;
    return dims_.index(leaf.number, simplified(leaf.operands[0]));
  });
}

bool Timeline::varies(const Dim& dim) const {
  return std::ranges::any_of(simplified(dim).leaves(), [&](const Atom* leaf) {
    return leaf == nonempty_.as_atom() || (!leaf->operands.empty() && varies(leaf->operands[0]));
  });
}

std::optional<Dim> Timeline::rows_per_step(const Dim& size) const {
  const std::optional<Dim> rows = divide_exactly(simplified(size), nonempty_);
  return rows && !varies(*rows) ? rows : std::nullopt;
}

bool Timeline::is_in_step(const Dim& position, const Dim& inner, const Dim& step) const {
  const Dim rest = simplified(position) - simplified(step) * inner;
  const std::optional<Dim> outer_rows = coefficient_of(rest, nonempty_.as_atom());
  if (!outer_rows || varies(*outer_rows) || (*outer_rows != 0 && !divide_exactly(*outer_rows, inner))) return false;
  const Dim row = rest - *outer_rows * nonempty_;
  return !varies(row) && proves_less_equal(0, row) && proves_less_equal(row + 1, inner);
}

}  // namespace pliant
