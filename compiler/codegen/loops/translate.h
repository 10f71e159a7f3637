#pragma once

#include "compiler/codegen/function.h"
#include "compiler/codegen/loops/loop_code.h"
#include "compiler/codegen/vector_style.h"

namespace pliant::codegen {

// Emits what the loop's bytecode does into the function that has these parameters. See vm/program/native_loop.h.
void translate_loop(const LoopCode& code, const Parameters& parameters, VectorStyle style);

}  // namespace pliant::codegen
