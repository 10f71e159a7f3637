#pragma once

#include "compiler/ir/ir.h"
#include "frontends/import_options.h"
#include "frontends/source_model.h"

namespace pliant {

// Translates the model into an empty module.
// Gives the digest of its weights.
uint64_t import_onnx(const SourceModel& source, const ImportOptions& options, Module& module);

// The inputs as the model declares them. Those with a default have some default_value.
std::vector<Port> onnx_inputs(const SourceModel& source);

}  // namespace pliant
