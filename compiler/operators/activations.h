#pragma once

#include "compiler/ir/expr.h"

// Activations of one element. `sigmoid` and `tanh` are operations of their own.
namespace pliant {

Expr relu(const Expr& x);
Expr leaky_relu(const Expr& x, double alpha);
Expr parametric_relu(const Expr& x, const Expr& slope);
Expr thresholded_relu(const Expr& x, double alpha);
Expr hard_sigmoid(const Expr& x, double alpha, double beta);
Expr hard_swish(const Expr& x);
Expr elu(const Expr& x, double alpha);
Expr celu(const Expr& x, double alpha);
Expr selu(const Expr& x, double alpha, double gamma);
Expr softsign(const Expr& x);
Expr softplus(const Expr& x);
Expr mish(const Expr& x);
Expr swish(const Expr& x, double alpha = 1);
Expr gelu(const Expr& x);
Expr tanh_gelu(const Expr& x);  // The approximation through tanh.
Expr shrink(const Expr& x, double threshold, double bias);

}  // namespace pliant
