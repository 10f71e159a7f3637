#pragma once

#include "compiler/ir/ir.h"
#include "vm/program/program.h"

namespace pliant {

// Finds the pairs whose output is their input with something appended, and lets a stream keep each in a buffer with
// room to spare. Sets their `cache`, and gives the model the input and the output that it names.
void keep_caches_in_place(Module& module, std::span<StatePair> pairs);

}  // namespace pliant
