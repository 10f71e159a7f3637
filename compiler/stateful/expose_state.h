#pragma once

#include "compiler/ir/ir.h"
#include "vm/program/program.h"

namespace pliant {

// Gives the model an optional input and an output for each value that its loops carry through time, and returns those
// pairs. Throws an unsupported error, with the node and the reason, unless it can prove that feeding the model in
// chunks then equals feeding it whole. It runs before the other passes.
std::vector<StatePair> expose_state(Module& module);

}  // namespace pliant
