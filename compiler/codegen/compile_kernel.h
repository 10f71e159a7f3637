#pragma once

#include "compiler/codegen/target.h"

namespace pliant::codegen {

// Machine code for a verified description whose every step is_generated. May be called from many threads at once.
MachineCode compile_kernel(const KernelDescription& description, Isa isa, VectorStyle style);

}  // namespace pliant::codegen
