#pragma once

#include "compiler/codegen/function.h"
#include "compiler/codegen/vector_style.h"
#include "vm/program/kernel_description.h"

namespace pliant::codegen {

// Emits the steps of `description` into the function that has these parameters.
void emit_loop_nest(const KernelDescription& description, const Parameters& parameters, VectorStyle style);

}  // namespace pliant::codegen
