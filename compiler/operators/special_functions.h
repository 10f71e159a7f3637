#pragma once

#include "compiler/ir/expr.h"

// The functions of probability distributions. They take f32 or f64, and compute in f64.
namespace pliant {

Expr log_gamma(const Expr& x);  // Of the magnitude.
Expr digamma(const Expr& x);
Expr inverse_erf(const Expr& x);

// The distribution function of the standard normal distribution, its logarithm and its inverse.
Expr normal_cdf(const Expr& x);
Expr log_normal_cdf(const Expr& x);
Expr normal_quantile(const Expr& p);

Expr log_add_exp(const Expr& a, const Expr& b);  // This one computes in the type of its operands.

}  // namespace pliant
