// Walking and rebuilding expressions.
#include <algorithm>
#include <array>
#include <unordered_map>
#include <unordered_set>

#include "compiler/ir/ir.h"
#include "compiler/ir/narrow.h"

namespace pliant {
namespace {

// Nearly all expressions are so small that a search of an array beats a hash table.
class SeenNodes {
 public:
  bool is_new(const ExprNode* node) {
    const auto known = std::span(first_).first(count_);
    if (std::ranges::find(known, node) != known.end()) return false;
    if (count_ == first_.size()) return others_.insert(node).second;
    first_[count_++] = node;
    return true;
  }

 private:
  std::array<const ExprNode*, 32> first_;
  size_t count_ = 0;
  std::unordered_set<const ExprNode*> others_;
};

void visit_once(const Expr& expr, const std::function<void(const Expr&)>& visit, SeenNodes& seen) {
  if (!seen.is_new(expr.get())) return;
  for (const Expr& operand : expr->operands) visit_once(operand, visit, seen);
  visit(expr);
}

class Rewriter {
 public:
  explicit Rewriter(const ExprRewrite& changes) : changes_(changes) {}

  Expr operator()(const Expr& expr) {
    if (const auto found = done_.find(expr.get()); found != done_.end()) return found->second;
    return done_.emplace(expr.get(), rebuild(expr)).first->second;
  }

 private:
  Expr rebuild(const Expr& expr) {
    if (std::optional<Expr> changed = changes_.part ? changes_.part(expr) : std::nullopt) return *changed;
    const Dim dim = changes_.leaf ? substitute(expr->dim, changes_.leaf) : expr->dim;
    Exprs operands;
    operands.reserve(expr->operands.size());
    for (const Expr& operand : expr->operands) operands.push_back((*this)(operand));
    const bool is_same = dim == expr->dim && std::ranges::equal(operands, expr->operands, {}, &Expr::get, &Expr::get);

    if (is_load(expr)) {
      const Expr load(
          {.operation = expr->operation, .type = expr.type(), .operands = std::move(operands), .tensor = expr->tensor});
      if (std::optional<Expr> changed = changes_.load ? changes_.load(load) : std::nullopt) return *changed;
      return is_same ? expr : load_from(expr->tensor, load);
    }
    if (is_same) return expr;
    if (is_reduction(expr->operation)) return reduction(expr->operation, dim, operands[0]);
    switch (expr->operation) {
      case Operation::argument: return dim;
      case Operation::cast: return cast(operands[0], expr.type());
      case Operation::bitcast: return bitcast(operands[0], expr.type());
      case Operation::from_half: return from_half(operands[0]);
      case Operation::to_half: return to_half(operands[0]);
      case Operation::check_index: return check_index(operands[0], operands[1]->dim, expr->bits);
      default: return apply(expr->operation, std::move(operands));
    }
  }

  const ExprRewrite& changes_;
  std::unordered_map<const ExprNode*, Expr> done_;
};

}  // namespace

void for_each_node(const Expr& expr, const std::function<void(const Expr&)>& visit) {
  SeenNodes seen;
  visit_once(expr, visit, seen);
}

bool has_reduction(const Expr& expr) {
  bool found = false;
  for_each_node(expr, [&](const Expr& part) { found |= is_reduction(part->operation); });
  return found;
}

Expr rewrite(const Expr& expr, const ExprRewrite& changes) { return Rewriter(changes)(expr); }

Expr element_of(const Node& map, const Dims& index, int64_t& next_index) {
  std::unordered_map<const Atom*, Dim> renumbered;
  const auto replacement = [&](const Atom& leaf) -> std::optional<Dim> {
    if (leaf.kind != AtomKind::index) return std::nullopt;
    if (leaf.number < std::ssize(index)) return index[leaf.number];
    const auto [entry, is_new] = renumbered.try_emplace(&leaf);
    if (is_new) entry->second = leaf.self.table()->index(next_index++, leaf.operands[0]);
    return entry->second;
  };
  return rewrite(map.body[0], {.leaf = replacement});
}

}  // namespace pliant
