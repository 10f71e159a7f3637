// Keeps the formulas of sizes short, and their values within an int64.
#include <algorithm>

#include "compiler/builder/builder.h"

namespace pliant {
namespace {

// Every use of a formula costs about its length, so formulas that grew with the graph would make compiling quadratic.
constexpr size_t kMostSymbols = 16;
constexpr int64_t kMostAtoms = 256;

bool is_long(const Dim& formula) { return formula.leaves().size() > kMostSymbols || formula.weight() > kMostAtoms; }

// For each axis of what a view loads: where it starts.
Dims offsets_of(Value view) {
  Dims offsets = *plain_index_of(view.node()->body[0]);
  std::ranges::transform(offsets, offsets.begin(), without_indices);
  return offsets;
}

// Holds if registers, which saturate, compute `formula` exactly.
Dim stays_in_range(const Dim& formula) {
  using saturating::kMax;
  const Term& first = formula.terms()[0];
  if (formula.terms().size() == 1 && first.factors.size() == 1 && first.coefficient == 1) {
    const Dim atom = formula.with_constant_term(0);
    const int64_t added = formula.constant_term();
    return added < 0 ? less_equal(saturating::kMin - added, atom) : less_equal(atom, kMax - added);
  }
  Dim magnitude = std::abs(formula.constant_term());
  for (const Term& term : formula.terms()) {
    Dim part = std::abs(term.coefficient);
    for (const Atom* factor : term.factors) part = part * max(factor->self, -factor->self);
    magnitude = magnitude + part;
  }
  return less_equal(magnitude, kMax - 1);
}

}  // namespace

std::optional<Dim> Builder::checked_dim(const Expr& expr) {
  Dims unproved;
  const std::optional<Dim> formula = as_dim(expr, &unproved);
  for (const Dim& part : formula ? unproved : Dims()) require(stays_in_range(part), std::string(kOverflowMessage));
  return formula;
}

Dim Builder::shortened(const Dim& formula) {
  if (!is_long(formula)) return formula;
  const Value holder = scalars(DType::i64, {}, {formula});
  for (const Scope* scope = scope_; scope; scope = scope->parent)
    if (const auto found = scope->read_elements.find(holder); found != scope->read_elements.end())
      return found->second[0];
  const Dim symbol = add_scalar({.op = Op::read, .operands = {holder}}, formula.range());
  scope_->read_elements[holder] = {symbol};
  return symbol;
}

Value Builder::shortened(Value x) {
  if (!x.type().is_ranked_tensor()) return x;
  if (is_op(x, Op::scalars)) {
    Dims formulas = x.node()->dims;
    for (Dim& formula : formulas) formula = shortened(formula);
    return formulas == x.node()->dims ? x : scalars(x.dtype(), x.shape(), formulas);
  }

  Dims shape = x.shape(), shifts = is_op(x, Op::view) ? offsets_of(x) : Dims();
  if (std::ranges::none_of(shape, is_long) && std::ranges::none_of(shifts, is_long)) return x;
  for (Dim& size : shape)
    if (is_long(size)) size = shortened(max(size, 0));
  for (Dim& shift : shifts) shift = shortened(shift) - shift;
  return map(shape, [&](const Dims& index) {
    Expr element = x[index];
    if (!is_op(x, Op::view) || !is_load(element)) return element;
    Dims source = *plain_index_of(element);
    std::ranges::transform(source, shifts, source.begin(), std::plus());
    return element->tensor[source];
  });
}

// If the length of all the parts would be a long formula: runs of them joined, each with a short one.
std::optional<Values> Builder::short_groups(const Values& parts, int64_t axis) {
  Values groups, run;
  Dim length = 0;
  for (const Value part : parts) {
    run.push_back(part);
    length = length + part.dim(axis);
    if (!is_long(length) || run.size() == parts.size()) continue;
    groups.push_back(shortened(concat(run, axis)));
    run.clear();
    length = 0;
  }
  if (groups.empty()) return std::nullopt;
  groups.insert(groups.end(), run.begin(), run.end());
  return groups;
}

}  // namespace pliant
