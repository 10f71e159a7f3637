#pragma once

#include "compiler/builder/builder.h"

// What follows from a size not being 0. Exporters write formulas such as 2 * length - 1, which are sizes only then.
namespace pliant {

// The condition that a symbol is at least 1, if `fact` is about one symbol and rules out 0 for it.
std::optional<Dim> implied_nonempty(const Dim& fact);

// `dim`, simplified for the symbols that the checks on the way here have shown to be at least 1.
Dim given_nonempty(const Builder& b, const Dim& dim);

}  // namespace pliant
