#include "embed/compiler/compile_model.h"

#include "compiler/compile.h"
#include "compiler/explain/dot.h"
#include "compiler/ir/notes.h"
#include "compiler/ir/ports.h"
#include "compiler/ir/text.h"
#include "compiler/progress.h"
#include "compiler/stateful/caches.h"
#include "compiler/stateful/expose_state.h"
#include "frontends/onnx/import.h"
#include "frontends/torch/import.h"
#include "serialize/digest.h"
#include "serialize/files.h"
#include "vm/core/error.h"
#include "vm/platform/float_mode.h"

namespace pliant {
namespace {

constexpr int64_t kPrintedElements = 16;

bool is_text_ir(const std::filesystem::path& path) { return has_extension(path, ".pir"); }

// Gives the digest of the model's weights.
uint64_t read_model(const SourceModel& source, const ImportOptions& options, Module& module) {
  if (!options.exports.empty() && (is_text_ir(source.path) || is_torch_file(source)))
    throw Error(ErrorCode::usage, "only the functions of an ONNX model are exported on request");
  if (is_torch_file(source)) return import_torch(source, options, module);
  if (!is_text_ir(source.path)) return import_onnx(source, options, module);
  if (!options.shapes.empty()) throw Error(ErrorCode::usage, "the text IR states its own shapes");
  const SharedBytes file = source.read();
  refuse_placeholder(file.view);
  parse(file.view, module);
  return Digest().add(file.view).value();  // Any number in the text may be a weight.
}

std::vector<Port> ports_of(const std::vector<std::string>& names, const Values& values) {
  std::vector<Port> ports(names.size());
  for (size_t i = 0; i < ports.size(); ++i) ports[i] = port_of(names[i], values[i].type());
  return ports;
}

std::vector<StatePair> add_state(Module& module, const CompileOptions& options) {
  std::vector<StatePair> pairs = options.stateful ? expose_state(module) : std::vector<StatePair>();
  if (options.states.empty()) return pairs;
  const IrFunction& model = module.functions.front();
  pairs = state_pairs({.inputs = ports_of(model.input_names, model.body->parameters),
                       .outputs = ports_of(model.output_names, model.body->yields),
                       .states = pairs},
                      options.states);
  keep_caches_in_place(module, pairs);
  return pairs;
}

template <typename Work>
auto naming_file(const std::filesystem::path& path, Work work) {
  try {
    const ProgressLine progress;
    const StandardFloatMode float_mode;
    return work();
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with(path.string() + ":")) throw;
    throw error.within(path.string());
  }
}

}  // namespace

Program compile_model(const SourceModel& source, const CompileOptions& options) {
  return naming_file(source.path, [&] {
    Module module;
    const uint64_t weights = read_model(source, options.import, module);
    std::vector<StatePair> states = add_state(module, options);
    Program program = compile(module, options.targets, options.optimize);
    program.functions[0].states = std::move(states);
    for (Function& function : program.functions) function.weights_mark = {.digest = weights};
    return program;
  });
}

std::string model_ir(const SourceModel& source, const CompileOptions& options) {
  return naming_file(source.path, [&] {
    Module module;
    read_model(source, options.import, module);
    add_state(module, options);
    run_passes(module, options.optimize);
    return print(module, {.max_elements = kPrintedElements});
  });
}

std::string model_dot(const SourceModel& source, const CompileOptions& options) {
  return naming_file(source.path, [&] {
    Module module;
    read_model(source, options.import, module);
    add_state(module, options);
    run_passes(module, options.optimize);
    return to_dot(module);
  });
}

Explanation explain_model(const SourceModel& source, const ImportOptions& options,
                          const std::optional<std::string>& value) {
  return naming_file(source.path, [&] {
    SourceNotes notes;
    Module module;
    module.notes = &notes;
    read_model(source, options, module);
    return explain(module, notes, value);
  });
}

std::vector<Port> declared_inputs(const SourceModel& source) {
  return naming_file(source.path, [&] {
    if (is_torch_file(source)) return torch_inputs(source);
    if (!is_text_ir(source.path)) return onnx_inputs(source);
    Module module;
    read_model(source, {}, module);
    const IrFunction& model = module.functions.front();
    std::vector<Port> inputs = ports_of(model.input_names, model.body->parameters);
    for (const auto& [position, value] : model.defaults) inputs[position].default_value = 0;
    return inputs;
  });
}

bool declares_input_types(const SourceModel& source) { return !is_torch_file(source); }

}  // namespace pliant
