#pragma once

#include <filesystem>

#include "compiler/ir/ir.h"
#include "frontends/import_options.h"

namespace pliant {

// Translates the model into an empty module.
void import_onnx(const std::filesystem::path& path, const ImportOptions& options, Module& module);

// The inputs as the model declares them. Those with a default have some default_value.
std::vector<Port> onnx_inputs(const std::filesystem::path& path);

}  // namespace pliant
