#pragma once

#include "vm/program/size_formula.h"

namespace pliant {

// Whether two formulas over the same names are proved to differ: they are different numbers, or neither is a number and
// they disagree at all large sizes that stand in no special relation. So `n` differs from `m`, `n + 1` and `n // 2`,
// but not from `6`, `2 * (n // 2)` or `min(n, 512)`, which it may well equal in every call that is made.
bool proved_to_differ(const SizeFormula& a, const SizeFormula& b);

}  // namespace pliant
