#pragma once

#include <array>
#include <functional>
#include <optional>

#include "compiler/ir/ir.h"

// Follows an element back through the nodes that compute it.
namespace pliant::attention {

// What the load gives, in terms of the operands of its tensor, if that is a reshape or a map that cannot fail and has
// no reduction.
std::optional<Expr> one_step_back(const Expr& load);
// `expr` with as many such steps as `is_followed` allows. Nothing, if it would become long.
std::optional<Expr> followed_back(const Expr& expr, const std::function<bool(const Expr& load)>& is_followed);

// A matmul of f32, whether it has a kernel or is a sum in a map.
struct Matmul {
  static std::optional<Matmul> of(const Node& node);

  // The two loads whose product is term `k` of the element at `index`.
  std::array<Expr, 2> factors(const Dims& index, const Dim& k) const;
  Value addend() const { return node->op == Op::matmul && node->operands.size() > 2 ? node->operands[2] : Value(); }

  const Node* node;
  Dim depth;
};

// An element as a load times what is the same for all elements.
struct Scaled {
  Expr load;
  std::optional<Expr> factor;
};
// Each way to write `load` so, by looking through copies, scalings and the widening of an f16, nearest first.
std::vector<Scaled> sources_of(const Expr& load);

Expr with_index(const Expr& expr, const Dim& index, const Dim& value);

}  // namespace pliant::attention
