// pliant._compiler. Program and the translation of errors are registered by pliant._runtime.
#include <nanobind/stl/filesystem.h>

#include "compiler/codegen/codegen.h"
#include "embed/compiler/compile_model.h"
#include "embed/python/gil.h"
#include "embed/python/libraries.h"
#include "embed/python/ports.h"
#include "frontends/onnx/declarations.h"
#include "ops/isa.h"
#include "vm/error.h"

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

Program compile(const std::filesystem::path& path, const nb::dict& shapes, const nb::dict& dtypes, bool optimize,
                const nb::list& libraries, const nb::list& exports, bool stateful, const nb::dict& state) {
  CompileOptions options{.optimize = optimize, .stateful = stateful};
  if (optimize) options.targets = {active_isa()};
  for (const auto [name, shape] : shapes) {
    std::vector<Extent>& extents = options.import.shapes[from_str(name)].shape;
    for (const nb::handle size : shape) extents.push_back(to_extent(size));
  }
  for (const auto [name, dtype] : dtypes) options.import.shapes[from_str(name)].dtype = to_dtype(from_str(dtype));
  for (const auto [output, input] : state) options.states.push_back({from_str(output), from_str(input)});
  options.import.libraries = to_libraries(libraries);
  for (const nb::handle name : exports) options.import.exports.push_back(from_str(name));
  const WithoutGil unlocked;
  return compile_model(path, options);
}

Program with_all_targets(const Program& program) {
  Program result = program;
  generate_code(result.kernels, kAllTargets);
  return result;
}

nb::tuple inputs_of(const std::filesystem::path& path) {
  std::vector<Port> inputs;
  {
    const WithoutGil unlocked;
    inputs = declared_inputs(path);
  }
  return to_python(inputs);
}

nb::dict onnx_declarations(const std::filesystem::path& path) {
  OnnxDeclarations declared;
  {
    const WithoutGil unlocked;
    declared = read_onnx_declarations(path);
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
  nb::list untyped;
  for (const std::string& name : declared.untyped_outputs) untyped.append(to_str(name));
  result["untyped_outputs"] = untyped;
  return result;
}

}  // namespace

NB_MODULE(_compiler, module) {
  nb::module_::import_("pliant._runtime");
  module.def("compile_model", compile);
  module.def("with_all_targets", with_all_targets, nb::call_guard<WithoutGil>());
  module.def("declared_inputs", inputs_of);
  module.def("onnx_declarations", onnx_declarations);
  module.def("declares_input_types", declares_input_types);
}

}  // namespace pliant::python
