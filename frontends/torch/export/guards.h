#pragma once

#include "frontends/torch/export/program.h"
#include "frontends/torch/objects/context.h"

namespace pliant::torch_import {

// Makes a check of each of the program's guards, such as L['x'].size()[0] % 2 == 0, or refuses the program. `inputs`
// has one for each of the program's.
void require_guards(Context& context, const ExportedProgram& program, const Objects& inputs);

}  // namespace pliant::torch_import
