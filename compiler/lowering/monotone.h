#pragma once

#include "compiler/ir/ir.h"

// What an expression depends on, and how.
namespace pliant {

bool depends_on(const Expr& expr, const Dim& index);  // False for the index of an extent of 1, which is a constant.
bool depends_on(const Expr& expr, Value tensor);

// Whether `expr` is sure not to fall when what it loads from `tensor` rises, NaN aside.
bool never_falls_with(const Expr& expr, Value tensor);

}  // namespace pliant
