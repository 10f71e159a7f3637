// Keeps the formulas of sizes short, and their values within an int64.
#include <algorithm>
#include <ranges>

#include "compiler/builder/builder.h"
#include "compiler/builder/size_bound.h"

namespace pliant {
namespace {

// Every use of a formula costs about its length, so formulas that grew with the graph would make compiling quadratic.
constexpr size_t kMostSymbols = 16;
constexpr int64_t kMostAtoms = 256;
// The search for a tensor that bounds a formula is cut short for the same reason.
constexpr size_t kNodesSearched = 1024, kShapesSearched = 128;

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
  if (formula.terms().size() == 1 && first.factors.size() == 1 && is_modest(formula)) {
    const int64_t most = (kMax - 1 - std::abs(formula.constant_term())) / std::abs(first.coefficient);
    return both(less_equal(-most, first.factors[0]->self), less_equal(first.factors[0]->self, most));
  }
  // Terms of opposite signs cannot overflow together, as those of the remainder a - 10 * (a // 10) do not.
  if (first.factors.size() == 1) {
    Dim gains = max(Dim(formula.constant_term()), 0), losses = min(Dim(formula.constant_term()), 0);
    for (const Term& term : formula.terms())
      gains = gains + max(to_dim(term), 0), losses = losses + min(to_dim(term), 0);
    return both(less_equal(gains, kMax - 1), less_equal(saturating::kMin + 1, losses));
  }
  Dim magnitude = std::abs(formula.constant_term());
  for (const Term& term : formula.terms()) {
    Dim part = std::abs(term.coefficient);
    for (const Atom* factor : term.factors) part = part * max(factor->self, -factor->self);
    magnitude = magnitude + part;
  }
  return less_equal(magnitude, kMax - 1);
}

// If so, `part` stays in range where `formula` does.
bool is_term_of(const Dim& part, const Dim& formula) {
  const auto is_part = [&](const Term& term) { return to_dim(term) == part || -to_dim(term) == part; };
  return std::ranges::any_of(formula.terms(), is_part);
}

bool multiplies_unknowns(const Expr& expr) {
  const auto is_unknown = [](const Expr& x) { return !x.dim() || !x->dim.is_constant(); };
  bool found = false;
  for_each_node(expr, [&](const Expr& part) {
    found |= part->operation == Operation::mul && std::ranges::all_of(part->operands, is_unknown);
  });
  return found;
}

}  // namespace

bool Builder::is_bounded_by_tensors(const Dim& formula) const {
  std::vector<Dims> shapes;
  const auto collect = [&](const Values& values) {
    for (const Value x : values)
      if (x.type().is_ranked_tensor() && !std::ranges::all_of(x.shape(), &Dim::is_constant) &&
          std::ranges::find(shapes, x.shape()) == shapes.end())
        shapes.push_back(x.shape());
  };
  const auto fits = [&] { return bound_by_shapes(formula, shapes) < 0x1p62; };
  for (const Scope* scope = scope_; scope; scope = scope->parent) collect(scope->region->parameters);
  if (fits()) return true;
  for (const Scope* scope = scope_; scope; scope = scope->parent)
    for (const Node* node : scope->region->nodes | std::views::reverse | std::views::take(kNodesSearched))
      if (shapes.size() < kShapesSearched) collect(node->results);
  return fits();
}

std::optional<Dim> Builder::checked_dim(const Expr& expr, LinearOverflow overflow) {
  const bool may_fail = overflow == LinearOverflow::fails && !multiplies_unknowns(expr);
  Dims parts;
  const std::optional<Dim> formula = as_dim(expr, [&](const Dim& part) {
    if (!(may_fail && is_modest(part)) && !is_bounded_by_tensors(part)) return false;
    parts.push_back(part);
    return true;
  });
  for (const Dim& part : formula ? parts : Dims()) {
    if (part != parts.back() && parts.back().terms().size() > 1 && is_term_of(part, parts.back())) continue;
    const Dim condition = stays_in_range(part);
    if (decide(condition) == 1) continue;
    require(condition, "expected a result that fits an int64, found one that overflows");
    scope_->region->nodes.back()->guards_overflow = true;
  }
  return formula;
}

Dim Builder::shortened(const Dim& formula) {
  if (!is_long(formula)) return formula;
  const Value holder = scalars(DType::i64, {}, {formula});
  if (const Dims* known = known_elements(holder)) return known->front();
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
