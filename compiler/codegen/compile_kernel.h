#pragma once

#include "compiler/codegen/vector_style.h"
#include "vm/program/kernel.h"

namespace pliant::codegen {

// Machine code for a verified description. May be called from many threads at once.
MachineCode compile_kernel(const KernelDescription& description, Target target, VectorStyle style);

class LoopCode;
MachineCode compile_loop(const LoopCode& code, Target target, VectorStyle style);

}  // namespace pliant::codegen
