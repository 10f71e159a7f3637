#pragma once

#include "compiler/passes/attention/elements.h"
#include "ops/matrix/matrix_kernels.h"

namespace pliant::attention {

struct Softmax {
  Expr score;
  std::optional<Expr> sink;  // One more score in the row.
  matrix::EmptyRows empty_rows = matrix::EmptyRows::nan;
};

using Follow = std::function<std::optional<Expr>(const Expr&)>;

// If `weight` is an element of a softmax along the index `key`. `follow` puts an expression in terms of the scores'
// own sources and of reductions.
std::optional<Softmax> as_softmax(const Expr& weight, const Dim& key, const Follow& follow);

}  // namespace pliant::attention
