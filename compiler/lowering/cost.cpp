#include "compiler/lowering/cost.h"

#include <algorithm>
#include <unordered_set>

namespace pliant {
namespace {

Dim element_cost(const Expr& expr, std::unordered_set<const ExprNode*>& seen) {
  if (expr->operands.empty() && !is_load(expr)) return 0;
  if (!seen.insert(expr.get()).second) return 0;
  Dim cost = is_load(expr) ? 8 : (is_function(expr->operation) ? 32 : 2);
  for (const Expr& operand : expr->operands) cost = cost + element_cost(operand, seen);
  return is_reduction(expr->operation) ? cost * expr->dim.as_atom()->operands[0] : cost;
}

}  // namespace

int64_t when_small(const Dim& formula) {
  const auto smallest = [](const Atom& leaf) {
    return std::optional<Dim>(std::max<int64_t>(leaf.self.range().low, 1));
  };
  return std::max<int64_t>(substitute(formula, smallest).range().low, 0);
}

Dim cost_of(const Node& node) {
  std::unordered_set<const ExprNode*> seen;
  return (element_cost(node.body[0], seen) + 8) * product(node.op == Op::update ? node.dims : node.result().shape());
}

}  // namespace pliant
