#include "compiler/operators/activations.h"

#include <numbers>

namespace pliant {

Expr relu(const Expr& x) { return max(x, 0); }
Expr leaky_relu(const Expr& x, double alpha) { return parametric_relu(x, alpha); }
Expr parametric_relu(const Expr& x, const Expr& slope) { return select(x < 0, x * slope, x); }
Expr thresholded_relu(const Expr& x, double alpha) { return select(x > alpha, x, 0); }
Expr hard_sigmoid(const Expr& x, double alpha, double beta) { return clamp(x * alpha + beta, 0, 1); }
Expr hard_swish(const Expr& x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }
Expr elu(const Expr& x, double alpha) { return select(x < 0, alpha * expm1(x), x); }
Expr celu(const Expr& x, double alpha) { return select(x < 0, alpha * expm1(x / alpha), x); }
Expr selu(const Expr& x, double alpha, double gamma) { return gamma * elu(x, alpha); }
Expr softsign(const Expr& x) { return x / (1 + abs(x)); }

// log(1 + exp(x)), in a form that does not overflow.
Expr softplus(const Expr& x) { return relu(x) + log1p(exp(-abs(x))); }

Expr mish(const Expr& x) { return x * tanh(softplus(x)); }
Expr swish(const Expr& x, double alpha) { return x * sigmoid(x * alpha); }
Expr gelu(const Expr& x) { return x * 0.5 * (1 + erf(x * (std::numbers::sqrt2 / 2))); }

// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative u.
Expr tanh_gelu(const Expr& x) {
  constexpr double kLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi, kCubic = kLinear * 0.044715;
  return x * sigmoid(x * (x * x * kCubic + kLinear));
}

Expr shrink(const Expr& x, double threshold, double bias) {
  return select(x < -threshold, x + bias, select(x > threshold, x - bias, 0));
}

}  // namespace pliant
