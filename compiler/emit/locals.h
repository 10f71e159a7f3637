#pragma once

#include <unordered_set>

#include "compiler/emit/memory_plan.h"

namespace pliant {

// The owners of the small buffers that native loops use. Each is declared by a `local` instruction, which lets the
// loop's machine code keep it in registers.
std::unordered_set<Value> find_locals(const MemoryPlan& plan);

inline Dim bytes_of(Value tensor) { return product(tensor.shape()) * size_of(tensor.dtype()); }

}  // namespace pliant
