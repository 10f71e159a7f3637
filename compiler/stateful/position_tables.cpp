#include "compiler/stateful/position_tables.h"

#include <algorithm>

#include "compiler/operators/window.h"

namespace pliant::stateful {
namespace {

// For a constant whose elements rise in equal steps, as those of a folded Range do.
std::optional<Dim> element_of_range(Value table, const Dims& index) {
  const auto elements = table.node()->tensor.elements<int64_t>();
  const auto is_position = [](int64_t element) { return 0 <= element && element <= kMaxElements; };
  if (elements.size() < 2 || !std::ranges::all_of(elements, is_position)) return std::nullopt;
  const int64_t step = elements[1] - elements[0];
  const auto is_uneven = [&](int64_t before, int64_t after) { return after - before != step; };
  if (std::ranges::adjacent_find(elements, is_uneven) != elements.end()) return std::nullopt;
  return flat_position(table.shape(), index) * step + elements[0];
}

std::optional<Dim> element_of_table(Value table, Dims index) {
  if (table.dtype() != DType::i64) return std::nullopt;
  if (is_op(table, Op::constant)) return element_of_range(table, index);
  if (int64_t next_index = kMaxRank; is_op(table, Op::map) && !can_fail(*table.node()))
    return formula_of_position(element_of(*table.node(), index, next_index));
  if (!is_op(table, Op::concat)) return std::nullopt;
  const int64_t axis = table.node()->number;
  for (const Value part : table.node()->operands) {
    const Dim is_inside = less(index[axis], part.dim(axis));
    if (is_inside != 0) return is_inside == 1 ? formula_of_position(part[index]) : std::nullopt;
    index[axis] = index[axis] - part.dim(axis);
  }
  return std::nullopt;
}

bool has_index(const Dim& dim) {
  return std::ranges::any_of(dim.leaves(), [](const Atom* leaf) { return leaf->kind == AtomKind::index; });
}

bool never_falls(const Dim& formula) {
  return std::ranges::all_of(formula.terms(), [](const Term& term) {
    if (!has_index(to_dim(term))) return true;
    if (term.coefficient < 0 || term.factors.size() > 1) return false;
    const Dims& x = term.factors[0]->operands;
    switch (term.factors[0]->kind) {
      case AtomKind::index: return true;
      case AtomKind::floor_div: return never_falls(x[0]) && x[1].constant() > 0;
      case AtomKind::min:
      case AtomKind::max: return never_falls(x[0]) && never_falls(x[1]);
      default: return false;
    }
  });
}

}  // namespace

std::optional<Dim> formula_of_position(const Expr& position) {
  if (position->operation == Operation::check_index) return formula_of_position(position->operands[0]);
  return as_dim(rewrite(position, {.load = [](const Expr& load) -> std::optional<Expr> {
                          const std::optional<Dims> index = plain_index_of(load);
                          const std::optional<Dim> element =
                              index ? element_of_table(load->tensor, *index) : std::nullopt;
                          return element ? std::optional<Expr>(*element) : std::nullopt;
                        }}));
}

std::optional<Dim> last_position(const Dim& formula) {
  if (!never_falls(formula)) return std::nullopt;
  return substitute(formula,
                    [](const Atom& leaf) { return leaf.kind == AtomKind::index ? leaf.operands[0] - 1 : leaf.self; });
}

}  // namespace pliant::stateful
