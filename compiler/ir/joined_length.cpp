#include "compiler/ir/joined_length.h"

namespace pliant {
namespace {

// min(a, b) + max(a + d, b + d) is a + b + d.
std::optional<Dim> sum_of_complements(const Dim& x, const Dim& y) {
  const Atom *one = x.as_atom(), *other = y.as_atom();
  const auto is_extreme = [](const Atom* atom) {
    return atom && (atom->kind == AtomKind::min || atom->kind == AtomKind::max) && is_modest(atom->operands[0]) &&
           is_modest(atom->operands[1]);
  };
  if (!is_extreme(one) || !is_extreme(other) || one->kind == other->kind) return std::nullopt;
  const Dims &a = one->operands, &b = other->operands;
  return a[0] - b[0] == a[1] - b[1] ? std::optional(a[0] + b[1]) : std::nullopt;
}

}  // namespace

Dim joined_length(const Values& parts, int64_t axis) {
  Dim length = 0;
  for (const Value part : parts) {
    const std::optional<Dim> rejoined = sum_of_complements(length, part.dim(axis));
    length = rejoined ? *rejoined : length + part.dim(axis);
  }
  return length;
}

}  // namespace pliant
