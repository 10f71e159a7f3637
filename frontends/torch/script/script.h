#pragma once

#include "frontends/torch/files/archive.h"
#include "frontends/torch/objects/context.h"
#include "session/interface/compile_options.h"

// What torch.jit.save writes.
namespace pliant::torch_import {

void import_script(Archive& archive, const ImportOptions& options, Context& context, IrFunction& function);
std::vector<Port> script_inputs(const Archive& archive);

}  // namespace pliant::torch_import
