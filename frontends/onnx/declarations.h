#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "frontends/source_model.h"
#include "vm/program/signature.h"

namespace pliant {

// What an ONNX model says about itself, none of which is checked against its graph.
struct OnnxDeclarations {
  std::string producer_name, domain, description, graph_name, graph_description;
  std::optional<int64_t> version;
  std::map<std::string, std::string> metadata;
  std::vector<Port> inputs;  // Those with a default have some default_value.
  // These two keep names such as "?", which `inputs` takes for no name.
  std::vector<Port> written_inputs, outputs;
  std::vector<std::string> untyped_outputs;  // Of these, only the name in `outputs` means something.
  std::vector<std::string> functions;        // With their domains.
  std::set<std::string> external_locations;
};

// Errors name the file.
OnnxDeclarations read_onnx_declarations(const SourceModel& source);

// A shared_copy of the model's external data at `location`. Errors name the model.
SharedBytes copy_external_data(const std::filesystem::path& model, const std::string& location);

}  // namespace pliant
