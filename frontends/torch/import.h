#pragma once

#include "compiler/ir/ir.h"
#include "session/interface/compile_options.h"
#include "session/interface/source_model.h"

namespace pliant {

// Translates what torch.export.save or torch.jit.save wrote into an empty module.
// Gives the digest of its weights.
uint64_t import_torch(const SourceModel& source, const ImportOptions& options, Module& module);

// The inputs as the model declares them. TorchScript gives its tensors no shape, and then their f32 is only a default.
std::vector<Port> torch_inputs(const SourceModel& source);

// The names in the table of operators, sorted. Each has its in-place form too.
std::vector<std::string_view> torch_operators();

}  // namespace pliant
