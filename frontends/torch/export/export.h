#pragma once

#include "frontends/torch/files/archive.h"
#include "frontends/torch/objects/context.h"
#include "session/interface/compile_options.h"

// What torch.export.save writes.
namespace pliant::torch_import {

void import_export(Archive& archive, const ImportOptions& options, Context& context, IrFunction& function);
std::vector<Port> export_inputs(const Archive& archive);

}  // namespace pliant::torch_import
