#pragma once

#include <optional>
#include <string>
#include <vector>

#include "serialize/npz.h"
#include "server/protocol/body.h"

namespace pliant::server {

struct RequestedOutput {
  std::string name;
  bool is_binary = false;
};

struct SequenceStep {
  std::string id;  // As JSON, so that 7 and "7" differ.
  bool starts = false;
  bool ends = false;
};

struct InferRequest {
  std::optional<std::string> id;
  std::vector<NamedTensor> inputs;
  std::vector<RequestedOutput> outputs;  // Empty for all.
  bool wants_binary = false;             // For all outputs, if none is named.
  std::optional<SequenceStep> sequence;
  std::optional<double> timeout;  // In seconds.
};

// Throws an input error for anything that it would not honour. Tensors may borrow from `body`.
InferRequest parse_infer_request(const Body& body, std::string_view model);

}  // namespace pliant::server
