#pragma once

#include <string>
#include <vector>

#include "compiler/explain/explain.h"
#include "frontends/import_options.h"
#include "frontends/source_model.h"
#include "vm/program/state_pairs.h"

namespace pliant {

struct CompileOptions {
  ImportOptions import;
  std::vector<Target> targets;     // Empty leaves every described kernel to the evaluator.
  bool optimize = true;            // Off, only the passes that the emitter needs are run.
  bool stateful = false;           // Makes the hidden state of recurrent layers a stream's, or refuses the model.
  std::vector<StateNames> states;  // Recorded for streams. Those that the model only appends to stay in place.
};

// Compiles a source model: ONNX, PyTorch's, or the text IR if the name ends in .pir. Errors name the file.
Program compile_model(const SourceModel& source, const CompileOptions& options);

// The model's IR as text, after the passes.
std::string model_ir(const SourceModel& source, const CompileOptions& options);

// The same as a Graphviz graph.
std::string model_dot(const SourceModel& source, const CompileOptions& options);

// Why the sizes of the outputs, or of `value`, are what they are.
Explanation explain_model(const SourceModel& source, const ImportOptions& options,
                          const std::optional<std::string>& value);

// The inputs as the source model declares them, which works even where compiling needs a rank to be given. Those
// with a default have some default_value.
std::vector<Port> declared_inputs(const SourceModel& source);

// If not, an input that is declared without a rank takes any element type, and the one in its port is only a default.
bool declares_input_types(const SourceModel& source);

}  // namespace pliant
