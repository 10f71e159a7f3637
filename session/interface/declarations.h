#pragma once

#include <map>
#include <string>
#include <vector>

#include "vm/program/signature.h"

namespace pliant {

// What a source model says about itself, none of which is checked against its graph. It can be read even where
// compiling needs a rank to be given.
struct Declarations {
  // Those with a default have some default_value. TorchScript gives its tensors no shape, and then their element type
  // is only a default.
  std::vector<Port> inputs;

  // Only ONNX models have the rest.
  std::vector<Port> written_inputs, outputs;  // These keep names such as "?", which `inputs` takes for no name.
  std::vector<std::string> untyped_outputs;   // Of these, only the name in `outputs` means something.
  std::vector<std::string> functions;         // With their domains.
  std::vector<std::string> external_locations;
  std::map<std::string, std::string> metadata;
  // By ONNX Runtime's names: producer_name, domain, description, graph_name, graph_description and perhaps version.
  std::map<std::string, std::string> about;
};

}  // namespace pliant
