#pragma once

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "compiler/ir/expr.h"

namespace pliant {

// The indices that an expression mentions outside the reductions over them. The expressions must outlive this.
class FreeIndices {
 public:
  const std::vector<const Atom*>& of(const Expr& expr) {
    if (const auto found = known_.find(expr.get()); found != known_.end()) return found->second;
    std::vector<const Atom*> indices;
    const auto add = [&](const Atom* leaf) {
      if (leaf->kind == AtomKind::index && std::ranges::find(indices, leaf) == indices.end()) indices.push_back(leaf);
    };
    std::ranges::for_each(expr->dim.leaves(), add);
    for (const Expr& operand : expr->operands) std::ranges::for_each(of(operand), add);
    if (is_reduction(expr->operation)) std::erase(indices, expr->dim.as_atom());
    return known_[expr.get()] = std::move(indices);
  }

 private:
  std::unordered_map<const ExprNode*, std::vector<const Atom*>> known_;
};

}  // namespace pliant
