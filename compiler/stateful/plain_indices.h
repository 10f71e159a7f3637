#pragma once

#include "compiler/stateful/timeline.h"

namespace pliant::stateful {

// Rewrites the model, with the same results, so that formulas for indices tell which frames each node reads. Joins
// along time and assignments to slices become maps, tables of positions and masks are computed where they are read,
// positions in floats become fractions, and a matmul has time in its rows.
void spell_out_indices(Module& module, Timeline& time);

}  // namespace pliant::stateful
