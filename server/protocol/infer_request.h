#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "serialize/npz.h"

// An inference request and its answer, whichever port they pass. All that cannot be honoured throws an input error.
namespace pliant::server {

using Parameter = std::variant<bool, int64_t, uint64_t, double, std::string_view>;

uint64_t count_in(std::string_view name, const Parameter& value);
void check_input_parameter(std::string_view name, const Parameter& value);
// Of a request to load or unload a model.
void check_control_parameter(std::string_view name);

struct RequestedOutput {
  void set(std::string_view parameter, const Parameter& value);

  std::string name;
  bool is_binary = false;
  uint64_t classes = 0;  // Unless 0, that many of its largest elements are wanted, as text.
};

struct SequenceStep {
  std::string id;  // A string is quoted, so that 7 and "7" differ. Empty if the request is of no sequence.
  bool starts = false;
  bool ends = false;
};

struct InferRequest {
  void set(std::string_view parameter, const Parameter& value);

  std::optional<std::string> id;
  std::vector<NamedTensor> inputs;
  std::vector<RequestedOutput> outputs;  // Empty for all.
  bool wants_binary = false;             // For all outputs, if none is named.
  SequenceStep sequence;
  std::optional<double> timeout;  // In seconds.
  uint64_t priority = 0;          // 1 is the most urgent, and 0 stands for the model's default.
};

struct Result {
  std::string_view name;
  Tensor tensor;
  bool is_binary = false;
};

struct Answer {
  std::string_view model;
  int64_t version = 1;
  std::optional<std::string_view> id;
  std::vector<Result> results;
};

}  // namespace pliant::server
