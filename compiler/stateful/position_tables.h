#pragma once

#include "compiler/ir/ir.h"

// Exporters write frames of a signal, and assignments to slices, as a gather or a scatter by a table of positions.
namespace pliant::stateful {

// The formula for a position that is computed from ranges, or loaded from a table of such. It leaves out the check of
// its bounds.
std::optional<Dim> formula_of_position(const Expr& position);

// The value of `formula` at the last of each of its indices, if it never falls as one of them counts up.
std::optional<Dim> last_position(const Dim& formula);

}  // namespace pliant::stateful
