#pragma once

#include <filesystem>
#include <variant>

#include "session/interface/compile_options.h"
#include "vm/core/progress.h"
#include "vm/run/context.h"

namespace pliant {

// A model whose exports serve another's imports, and that is itself exported as `name`.
struct LinkedModel {
  std::string name;                                    // If empty, the file's name without its extension.
  std::variant<std::filesystem::path, Program> model;  // A file may be a source model.
};

// How to turn a model into something that runs. Every interface fills this in.
struct SessionOptions {
  // An executable refuses any change to these.
  InputShapes shapes;
  std::vector<std::string> exports;  // Functions of an ONNX model to compile on their own as well.
  bool optimize = true;
  bool stateful = false;
  WeightOptions weights;
  std::map<std::string, int64_t> fixed_sizes;  // By the name that inputs give a size. Only with `as_onnx_runtime`.

  std::vector<std::string> targets;  // The architectures to save it for. By default, this machine's.
  std::vector<StateNames> states;
  std::vector<LinkedModel> links;
  HostFunctions functions;
  std::optional<std::string> entry;  // An export to run in place of the model.
  bool as_onnx_runtime = false;      // Takes the inputs that ONNX Runtime takes: see session/onnx_runtime.h.
  bool check_weights = true;         // Off, the checksum of an executable's weights is not computed.
  bool use_cache = true;
  ProgressCallback progress;
  ContextOptions context;
};

// For "int8", "int4", "f16" or "bf16". Throws a usage error for anything else.
DType weight_type(std::string_view format);

// With no number of threads, runs use one pool that has every CPU and that all such models share. Throws a usage error
// for a number that is out of range.
ContextOptions context_options(std::optional<int> threads, std::optional<int64_t> memory_limit);

}  // namespace pliant
