#include "frontends/onnx/import.h"

#include "frontends/onnx/graph_builder.h"
#include "frontends/onnx/model_proto.h"
#include "frontends/onnx/ports.h"
#include "frontends/onnx/weights.h"
#include "frontends/parameters.h"

namespace pliant {
namespace {

using namespace onnx_import;

void copy_metadata(const onnx::ModelProto& model, Module& module) {
  for (const auto& entry : model.metadata_props()) module.metadata[entry.key()] = entry.value();
}

Tensor read_default(const onnx::GraphProto& graph, int position, TensorReader& tensors) {
  if (position < graph.initializer_size()) return tensors.read(graph.initializer(position));
  return tensors.read(graph.sparse_initializer(position - graph.initializer_size()));
}

}  // namespace

uint64_t import_onnx(const SourceModel& source, const ImportOptions& options, Module& module) {
  onnx::ModelProto model = load_model_proto(source);
  TensorReader tensors(source.external_data);
  GraphBuilder graphs(model, options, tensors);
  tensors.take_initializers(*model.mutable_graph());
  copy_metadata(model, module);

  IrFunction& function = module.functions.emplace_back(IrFunction{.name = "main", .body = module.new_region()});
  function.link_name = model.graph().name();
  const std::vector<Port> inputs = input_ports(model);
  add_parameters(module, function, inputs, options);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].default_value) continue;
    const Tensor tensor = read_default(model.graph(), static_cast<int>(*inputs[i].default_value), tensors);
    // An input that was given another rank than its default has can no longer be left out.
    const Type& type = function.body->parameters[i].type();
    if (!options.shapes.empty() && type.is_ranked() && type.shape.size() != tensor.shape().size()) continue;
    function.defaults[i] = tensor.dtype() == DType::string ? module.strings.to_handles(tensor) : tensor;
  }
  for (const auto& output : model.graph().output()) function.output_names.push_back(output.name());

  Builder builder(module, *function.body);
  function.body->yields = graphs.build_model(builder, function.input_names, function.body->parameters);
  for (const std::string& name : options.exports) graphs.export_function(module, name);
  return weights_digest(model, tensors);
}

}  // namespace pliant
