#pragma once

#include "compiler/ir/ir.h"
#include "session/interface/compile_options.h"
#include "session/interface/declarations.h"
#include "session/interface/source_model.h"

namespace pliant {

// Translates the model into an empty module.
// Gives the digest of its weights.
uint64_t import_onnx(const SourceModel& source, const ImportOptions& options, Module& module);

Declarations onnx_declarations(const SourceModel& source);

}  // namespace pliant
