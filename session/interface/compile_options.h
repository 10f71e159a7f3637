#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "vm/link/link.h"
#include "vm/platform/target.h"
#include "vm/program/state_pairs.h"

// All that shapes the compiler's output, besides the model. session/cache/key.cpp does not compile until it knows of
// every field.
namespace pliant {

// What the user says about one input, in place of what the model declares.
struct InputShape {
  std::vector<Extent> shape;
  std::optional<DType> dtype;  // Where the model declares one, they must agree.
  bool is_ranked = true;       // If not, `shape` is ignored. That suits only a sequence or an optional.

  friend bool operator==(const InputShape&, const InputShape&) = default;
};
using InputShapes = std::map<std::string, InputShape, std::less<>>;  // By the input's name.

// The part that front ends read.
struct ImportOptions {
  InputShapes shapes;
  std::vector<Library> libraries;    // What the model will be linked with, which tells the types that imports give.
  std::vector<std::string> exports;  // Functions of an ONNX model to compile on their own as well.
  bool as_onnx_runtime = false;      // Whether even the operands that a caller gives mean what they do in ONNX Runtime.
};

// What to round the weights to. docs/quantization.md has the rules.
struct WeightOptions {
  std::optional<DType> type;          // i8, i4, f16 or bf16. Without one, weights stay as the model has them.
  std::vector<std::string> left_out;  // Names of layers, each of which may end with `*`.
  // For a WeightsReport. A last input of bools then says which layers run quantized, and in place of the model's
  // metadata are their names, by their positions in it.
  bool is_switchable = false;
};

struct CompileOptions {
  ImportOptions import;
  std::vector<Target> targets;              // Empty leaves every described kernel to the evaluator.
  bool optimize = true;                     // Off, only the passes that the emitter needs are run.
  std::vector<std::string> skipped_passes;  // By name.
  bool stateful = false;           // Makes the hidden state of recurrent layers a stream's, or refuses the model.
  std::vector<StateNames> states;  // Recorded for streams. Those that the model only appends to stay in place.
  WeightOptions weights;
};

}  // namespace pliant
