#include "embed/compiler/driver.h"

#include "compiler/compile.h"
#include "compiler/explain/dot.h"
#include "compiler/ir/notes.h"
#include "compiler/ir/ports.h"
#include "compiler/ir/progress.h"
#include "compiler/ir/text.h"
#include "compiler/passes/quantize_weights.h"
#include "compiler/stateful/caches.h"
#include "compiler/stateful/expose_state.h"
#include "frontends/onnx/import.h"
#include "frontends/torch/import.h"
#include "serialize/digest.h"
#include "vm/core/error.h"
#include "vm/platform/float_mode.h"

namespace pliant {
namespace {

constexpr int64_t kPrintedElements = 16;

// Gives the digest of the model's weights.
uint64_t read_model(const SourceModel& model, const ImportOptions& options, Module& module) {
  if (model.kind == SourceKind::onnx) return import_onnx(model, options, module);
  if (!options.exports.empty())
    throw Error(ErrorCode::usage, "only the functions of an ONNX model are exported on request");
  if (model.kind == SourceKind::torch) return import_torch(model, options, module);
  if (model.kind == SourceKind::live) return model.front_end(module);
  if (!options.shapes.empty()) throw Error(ErrorCode::usage, "the text IR states its own shapes");
  const SharedBytes file = model.content.read();
  parse(file.view, module);
  return Digest().add(file.view).value();  // Any number in the text may be a weight.
}

std::vector<Port> ports_of(const std::vector<std::string>& names, const Values& values) {
  std::vector<Port> ports(names.size());
  for (size_t i = 0; i < ports.size(); ++i) ports[i] = port_of(names[i], values[i].type());
  return ports;
}

ExposedState add_state(Module& module, const CompileOptions& options) {
  ExposedState state = options.stateful ? expose_state(module, options.states) : ExposedState();
  if (options.states.empty()) return state;
  const IrFunction& model = module.functions.front();
  state.pairs = state_pairs({.inputs = ports_of(model.input_names, model.body->parameters),
                             .outputs = ports_of(model.output_names, model.body->yields),
                             .states = state.pairs},
                            options.states);
  keep_caches_in_place(module, state.pairs);
  return state;
}

void apply_weight_options(Module& module, const WeightOptions& options) {
  if (options.type) quantize_weights(module, *options.type, options.left_out, options.is_switchable);
}

PassOptions pass_options(const CompileOptions& options) { return {options.optimize, options.skipped_passes}; }

void read_and_optimize(const SourceModel& model, const CompileOptions& options, Module& module) {
  read_model(model, options.import, module);
  add_state(module, options);
  apply_weight_options(module, options.weights);
  run_passes(module, pass_options(options));
}

template <typename Work>
auto compiling(const ProgressCallback& progress, const Work& work) {
  ProgressScope scope(progress);
  const StandardFloatMode float_mode;
  auto result = work();
  scope.finish();
  return result;
}

class Driver final : public Compiler {
 public:
  Declarations declarations(const SourceModel& model) const override {
    if (model.kind == SourceKind::onnx) return onnx_declarations(model);
    if (model.kind == SourceKind::torch) return {.inputs = torch_inputs(model)};
    Module module;
    read_model(model, {}, module);
    const IrFunction& function = module.functions.front();
    Declarations declared{.inputs = ports_of(function.input_names, function.body->parameters)};
    for (const auto& [position, value] : function.defaults) declared.inputs[position].default_value = 0;
    return declared;
  }

  Program compile(const SourceModel& model, const CompileOptions& options,
                  const ProgressCallback& progress) const override {
    return compiling(progress, [&] {
      Module module;
      const uint64_t weights = read_model(model, options.import, module);
      ExposedState state = add_state(module, options);
      apply_weight_options(module, options.weights);
      Program program = pliant::compile(module, options.targets, pass_options(options));
      program.functions[0].states = std::move(state.pairs);
      program.functions[0].timing = std::move(state.timing);
      for (Function& function : program.functions) function.weights_mark = {.digest = weights};
      return program;
    });
  }

  Program with_machine_code(Program program, std::span<const Target> targets,
                            const ProgressCallback& progress) const override {
    return compiling(progress, [&] {
      add_machine_code(program, targets);
      return std::move(program);
    });
  }
};

constinit const Driver kDriver;

}  // namespace

const Compiler& linked_compiler() { return kDriver; }

std::string model_ir(const SourceModel& model, const CompileOptions& options, const ProgressCallback& progress) {
  return compiling(progress, [&] {
    Module module;
    read_and_optimize(model, options, module);
    return print(module, {.max_elements = kPrintedElements});
  });
}

std::string model_dot(const SourceModel& model, const CompileOptions& options, const ProgressCallback& progress) {
  return compiling(progress, [&] {
    Module module;
    read_and_optimize(model, options, module);
    return to_dot(module);
  });
}

Explanation explain_model(const SourceModel& model, const CompileOptions& options,
                          const std::optional<std::string>& value, const ProgressCallback& progress) {
  return compiling(progress, [&] {
    SourceNotes notes;
    Module module;
    module.notes = &notes;
    read_model(model, options.import, module);
    Explanation explanation = explain(module, notes, value);
    module.notes = nullptr;
    ExposedState state = add_state(module, options);
    const IrFunction& streamed = module.functions.front();
    explanation.stream = explain_stream({.inputs = ports_of(streamed.input_names, streamed.body->parameters),
                                         .outputs = ports_of(streamed.output_names, streamed.body->yields),
                                         .states = std::move(state.pairs),
                                         .timing = std::move(state.timing)});
    for (size_t i = 0; i < state.parts.size(); ++i) {
      explanation.stream.state[i].type = state.parts[i].type;
      explanation.stream.state[i].meaning = state.parts[i].meaning;
    }
    if (value) return explanation;
    run_passes(module, pass_options(options));
    explanation.loops = explain_loops(module);
    return explanation;
  });
}

}  // namespace pliant
