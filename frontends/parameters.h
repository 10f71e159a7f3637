#pragma once

#include "compiler/ir/ir.h"
#include "frontends/import_options.h"

namespace pliant {

// Gives `function` one parameter for each of `inputs`, with the shapes in `options` in place of the declared ones.
// Sizes of one name become one symbol. A tensor that is left without a rank is an unknown_rank error.
void add_parameters(Module& module, IrFunction& function, std::vector<Port> inputs, const ImportOptions& options);

// The type that `port` describes, with kVaries for each size that is not fixed.
Type pattern_of(const Port& port);

}  // namespace pliant
