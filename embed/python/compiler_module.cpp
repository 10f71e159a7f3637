// pliant._compiler. Program and the translation of errors are registered by pliant._runtime.
#include <nanobind/stl/filesystem.h>

#include "compiler/codegen/codegen.h"
#include "compiler/ir/heartbeat.h"
#include "embed/compiler/compile_model.h"
#include "embed/python/gil.h"
#include "embed/python/libraries.h"
#include "embed/python/ports.h"
#include "embed/python/signals.h"
#include "embed/python/source_model.h"
#include "frontends/onnx/declarations.h"
#include "vm/core/error.h"
#include "vm/platform/target.h"

namespace pliant::python {
namespace {

Extent to_extent(nb::handle size) {
  if (size.is_none()) return {};
  if (nb::isinstance<nb::str>(size)) return {.name = from_str(size)};
  return {.size = nb::cast<int64_t>(size)};
}

DType to_dtype(const std::string& name) {
  for (const DTypeInfo& type : kDTypes)
    if (type.name == name || type.numpy_name == name) return type.dtype;
  throw Error(ErrorCode::usage, "{:?} is not an element type, such as float32, int64 or bool", name);
}

Program compile(nb::handle file, const nb::dict& shapes, const nb::dict& dtypes, bool optimize,
                const nb::list& libraries, const nb::list& exports, bool stateful, const nb::dict& state,
                bool as_onnx_runtime) {
  const SourceModel source = to_source_model(file);
  CompileOptions options{.optimize = optimize, .stateful = stateful};
  if (optimize) options.targets = {active_target()};
  for (const auto [name, shape] : shapes) {
    InputShape& given = options.import.shapes[from_str(name)];
    given.is_ranked = !shape.is_none();
    if (given.is_ranked)
      for (const nb::handle size : shape) given.shape.push_back(to_extent(size));
  }
  for (const auto [name, dtype] : dtypes) options.import.shapes[from_str(name)].dtype = to_dtype(from_str(dtype));
  for (const auto [output, input] : state) options.states.push_back({from_str(output), from_str(input)});
  options.import.as_onnx_runtime = as_onnx_runtime;
  options.import.libraries = to_libraries(libraries);
  for (const nb::handle name : exports) options.import.exports.push_back(from_str(name));
  const WithoutGil unlocked;
  const Heartbeat heartbeat(handle_signals);
  return compile_model(source, options);
}

Program with_all_targets(const Program& program) {
  Program result = program;
  const Heartbeat heartbeat(handle_signals);
  generate_code(result.kernels, shipped_targets(), Heartbeat::poll);
  return result;
}

nb::tuple inputs_of(nb::handle file) {
  const SourceModel source = to_source_model(file);
  std::vector<Port> inputs;
  {
    const WithoutGil unlocked;
    inputs = declared_inputs(source);
  }
  return to_python(inputs);
}

template <typename Texts>
nb::list to_list(const Texts& texts) {
  nb::list items;
  for (const std::string& text : texts) items.append(to_str(text));
  return items;
}

nb::dict onnx_declarations(nb::handle file) {
  const SourceModel source = to_source_model(file);
  OnnxDeclarations declared;
  {
    const WithoutGil unlocked;
    declared = read_onnx_declarations(source);
  }
  nb::dict result = to_dict({{"producer_name", declared.producer_name},
                             {"domain", declared.domain},
                             {"description", declared.description},
                             {"graph_name", declared.graph_name},
                             {"graph_description", declared.graph_description}});
  if (declared.version) result["version"] = *declared.version;
  result["custom_metadata_map"] = to_dict(declared.metadata);
  result["inputs"] = to_python(declared.inputs);
  result["outputs"] = to_python(declared.outputs);
  result["written_inputs"] = to_python(declared.written_inputs);
  result["untyped_outputs"] = to_list(declared.untyped_outputs);
  result["functions"] = to_list(declared.functions);
  result["external_locations"] = to_list(declared.external_locations);
  return result;
}

SharedBytes external_data(const std::filesystem::path& model, nb::handle location) {
  const std::string name = from_str(location);
  const WithoutGil unlocked;
  return copy_external_data(model, name);
}

nb::list matching_names(nb::handle wanted, const nb::list& names) {
  std::vector<std::string> texts;
  for (const nb::handle name : names) texts.push_back(from_str(name));
  nb::list found;
  for (const size_t i : find_names(from_str(wanted), std::vector<std::string_view>(texts.begin(), texts.end())))
    found.append(names[i]);
  return found;
}

}  // namespace

NB_MODULE(_compiler, module) {
  nb::module_::import_("pliant._runtime");
  module.def("compile_model", compile);
  module.def("with_all_targets", with_all_targets, nb::call_guard<WithoutGil>());
  module.def("declared_inputs", inputs_of);
  module.def("onnx_declarations", onnx_declarations);
  module.def("external_data", external_data);
  module.def("matching_names", matching_names);
  module.def("declares_input_types", [](nb::handle file) { return declares_input_types(to_source_model(file)); });
}

}  // namespace pliant::python
