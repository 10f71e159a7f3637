#pragma once

#include "frontends/torch/export/program.h"
#include "frontends/torch/objects/context.h"

namespace pliant::torch_import {

// The name in Symbol('s0', ...), or nothing for any other size.
std::string symbol_in(const Expression& size);

// Requires of `inputs`, one for each of the program's, what was assumed of their sizes when it was exported.
void require_constraints(Context& context, const ExportedProgram& program, const Objects& inputs);

}  // namespace pliant::torch_import
