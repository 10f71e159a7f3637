#include "compiler/passes/replacements.h"

#include <algorithm>

namespace pliant {

Value Replacements::operator()(Value value) const {
  const auto found = values_.find(value);
  return found == values_.end() ? value : found->second;
}

void Replacements::apply(Values& values) const {
  for (Value& value : values) value = (*this)(value);
}

void Replacements::apply(Node& node) const {
  if (std::ranges::none_of(node.operands, [&](Value operand) { return values_.contains(operand); })) return;
  apply(node.operands);
  if (node.body.empty()) return;
  rewrite_loads(node, [&](const Expr& load) {
    return values_.contains(load->tensor) ? std::optional(load_from((*this)(load->tensor), load)) : std::nullopt;
  });
}

void rewrite_loads(Node& node, const std::function<std::optional<Expr>(const Expr&)>& change) {
  for (Expr& expr : node.body) expr = rewrite(expr, {.load = change});
  if (node.op == Op::map || node.op == Op::view) node.op = is_view_body(node.body[0]) ? Op::view : Op::map;
  refresh_operands(node);
}

}  // namespace pliant
