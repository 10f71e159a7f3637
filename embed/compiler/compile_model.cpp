#include "embed/compiler/compile_model.h"

#include "compiler/compile.h"
#include "compiler/emit/program_tables.h"
#include "compiler/explain/dot.h"
#include "compiler/explain/notes.h"
#include "compiler/ir/text.h"
#include "compiler/progress.h"
#include "frontends/onnx/import.h"
#include "frontends/torch/import.h"
#include "serialize/files.h"
#include "vm/error.h"

namespace pliant {
namespace {

constexpr int64_t kPrintedElements = 16;

bool is_text_ir(const std::filesystem::path& path) { return path.extension() == ".pir"; }

void read_model(const std::filesystem::path& path, const ImportOptions& options, Module& module) {
  if (!options.exports.empty() && (is_text_ir(path) || is_torch_file(path)))
    throw Error(ErrorCode::usage, "only the functions of an ONNX model are exported on request");
  if (is_torch_file(path)) return import_torch(path, options, module);
  if (!is_text_ir(path)) return import_onnx(path, options, module);
  if (!options.shapes.empty()) throw Error(ErrorCode::usage, "the text IR states its own shapes");
  const SharedBytes file = map_file(path);
  refuse_placeholder(file.view);
  parse(file.view, module);
}

template <typename Work>
auto naming_file(const std::filesystem::path& path, Work work) {
  try {
    const ProgressLine progress;
    return work();
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with(path.string() + ":")) throw;
    throw error.within(path.string());
  }
}

}  // namespace

Program compile_model(const std::filesystem::path& path, const CompileOptions& options) {
  return naming_file(path, [&] {
    Module module;
    read_model(path, options.import, module);
    return compile(module, options.targets, options.optimize);
  });
}

std::string model_ir(const std::filesystem::path& path, const CompileOptions& options) {
  return naming_file(path, [&] {
    Module module;
    read_model(path, options.import, module);
    run_passes(module, options.optimize);
    return print(module, {.max_elements = kPrintedElements});
  });
}

std::string model_dot(const std::filesystem::path& path, const CompileOptions& options) {
  return naming_file(path, [&] {
    Module module;
    read_model(path, options.import, module);
    run_passes(module, options.optimize);
    return to_dot(module);
  });
}

Explanation explain_model(const std::filesystem::path& path, const ImportOptions& options,
                          const std::optional<std::string>& value) {
  return naming_file(path, [&] {
    SourceNotes notes;
    Module module;
    module.notes = &notes;
    read_model(path, options, module);
    return explain(module, notes, value);
  });
}

std::vector<Port> declared_inputs(const std::filesystem::path& path) {
  return naming_file(path, [&] {
    if (is_torch_file(path)) return torch_inputs(path);
    if (!is_text_ir(path)) return onnx_inputs(path);
    Module module;
    read_model(path, {}, module);
    const IrFunction& model = module.functions.front();
    std::vector<Port> inputs;
    for (size_t i = 0; i < model.input_names.size(); ++i) {
      inputs.push_back(port_of(model.input_names[i], model.body->parameters[i].type()));
      if (model.defaults.contains(i)) inputs.back().default_value = 0;
    }
    return inputs;
  });
}

bool declares_input_types(const std::filesystem::path& path) { return !is_torch_file(path); }

}  // namespace pliant
