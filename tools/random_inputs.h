#pragma once

#include <span>

#include "tools/option_syntax.h"

namespace pliant::tools {

// Gives seeded random values to the inputs that need one and have none, and prints what it chose. A size that is not
// fixed comes from `dims`, or else from an input that shares its name, or else is 1.
void add_random_inputs(std::span<const Port> ports, const Sizes& dims, std::span<Datum> values);

}  // namespace pliant::tools
