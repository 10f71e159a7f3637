#pragma once

#include "compiler/builder/functions.h"
#include "session/interface/compile_options.h"

namespace pliant {

// Gives `function` one parameter for each of `inputs`, with the shapes in `options` in place of the declared ones.
// Sizes of one name become one symbol. A tensor that is left without a rank is an unknown_rank error.
void add_parameters(Module& module, IrFunction& function, std::vector<Port> inputs, const ImportOptions& options);

}  // namespace pliant
