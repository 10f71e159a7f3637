#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "vm/signature.h"

namespace pliant {

// What an ONNX model says about itself, none of which is checked against its graph.
struct OnnxDeclarations {
  std::string producer_name, domain, description, graph_name, graph_description;
  std::optional<int64_t> version;
  std::map<std::string, std::string> metadata;
  std::vector<Port> inputs;  // Those with a default have some default_value.
  std::vector<Port> outputs;
  std::vector<std::string> untyped_outputs;  // Of these, only the name in `outputs` means something.
};

// Errors name the file.
OnnxDeclarations read_onnx_declarations(const std::filesystem::path& path);

}  // namespace pliant
