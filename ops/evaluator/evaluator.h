#pragma once

#include "vm/program/kernel.h"

namespace pliant {

// A KernelFunction whose state is a verified KernelDescription. It runs vector loops a block of lanes at a time with
// the C library's functions, on any CPU. Throws IndexFailure where generated code returns a status.
int32_t evaluate(const Slot* arguments, int64_t begin, int64_t end, const void* description, const Stop& stop);

}  // namespace pliant
