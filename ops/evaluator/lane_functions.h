#pragma once

#include <cstdint>

#include "vm/program/kernel_description.h"

namespace pliant {

// Does one step for `count` lanes. Each pointer is an array of the value's own C++ type, except that an address has
// only one lane. `result` may be `a`.
using LaneFunction = void (*)(void* result, const void* a, const void* b, const void* c, int64_t count);

// For loads, stores and arithmetic. `type` is the step's, and `operand_type` that of its first operand.
// A reduction gives the binary operation that it repeats.
LaneFunction lane_function(Operation operation, DType type, DType operand_type);

// Sets the first lane of `result` to what the reduction gives for an empty loop.
void write_identity(Operation reduction, DType type, void* result);

}  // namespace pliant
