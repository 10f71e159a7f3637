#include "frontends/onnx/import_calls.h"

#include "compiler/builder/functions.h"
#include "vm/link/link.h"

namespace pliant::onnx_import {
namespace {

template <typename T, typename Items>
Tensor list_of(DType dtype, const Items& items) {
  return Tensor::of(dtype, {items.size()}, std::vector<T>(items.begin(), items.end()));
}

// The provider's outputs, with the caller's sizes in place of its own names for them.
std::vector<Port> outputs_of(const Function& provider, std::span<const Port> operands) {
  std::map<std::string, Extent> passed;
  for (size_t i = 0; i < std::min(operands.size(), provider.inputs.size()); ++i) {
    const auto &taken = provider.inputs[i].shape, &given = operands[i].shape;
    if (provider.inputs[i].is_sequence || provider.inputs[i].is_optional || !taken || !given) continue;
    for (size_t axis = 0; axis < std::min(taken->size(), given->size()); ++axis)
      if (!(*taken)[axis].name.empty()) passed.emplace((*taken)[axis].name, (*given)[axis]);
  }
  std::vector<Port> outputs = provider.outputs;
  for (Port& output : outputs)
    for (size_t axis = 0; output.shape && axis < output.shape->size(); ++axis)
      if (Extent& extent = (*output.shape)[axis]; !extent.is_fixed()) extent = passed[extent.name];
  return outputs;
}

}  // namespace

std::string qualified_name(const std::string& domain, const std::string& name) {
  return domain.empty() ? name : domain + "." + name;
}

Tensor Imports::read_attribute(std::string_view name, const onnx::AttributeProto& attribute) {
  using Proto = onnx::AttributeProto;
  switch (attribute.type()) {
    case Proto::FLOAT: return Tensor::of<float>(DType::f32, {}, {attribute.f()});
    case Proto::INT: return Tensor::of<int64_t>(DType::i64, {}, {attribute.i()});
    case Proto::STRING: return Tensor::of<std::string>(DType::string, {}, {attribute.s()});
    case Proto::FLOATS: return list_of<float>(DType::f32, attribute.floats());
    case Proto::INTS: return list_of<int64_t>(DType::i64, attribute.ints());
    case Proto::STRINGS: return list_of<std::string>(DType::string, attribute.strings());
    case Proto::TENSOR: return tensors_.read(attribute.t());
    case Proto::SPARSE_TENSOR: return tensors_.read(attribute.sparse_tensor());
    default:
      throw Error(ErrorCode::unsupported, "the attribute {} has type {}, which cannot be passed to an import", name,
                  Proto::AttributeType_Name(attribute.type()));
  }
}

Port Imports::result_port(const onnx::NodeProto& node, int position, const std::optional<Port>& declared,
                          std::span<const Port> operands) const {
  if (!declared && operands.empty())
    throw Error(ErrorCode::model, "nothing gives the type of output {:?}: declare it in the graph's value_info",
                node.output(position));
  Port port = declared ? *declared : operands[0];
  port.name = fmt::format("output{}", position);
  // Declared sizes were worked out for the declared inputs.
  if (port.shape && (!declared || !options_.shapes.empty())) std::ranges::fill(*port.shape, Extent());
  return port;
}

Values Imports::call(Builder& b, const onnx::NodeProto& node, Values inputs, const Attributes& attributes,
                     std::span<const std::optional<Port>> declared) {
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  std::vector<std::string> names;
  for (Value& input : inputs) {
    names.push_back(fmt::format("input{}", names.size()));
    if (!input) input = b.none({});
  }
  const size_t operand_count = inputs.size();
  for (const auto& [name, attribute] : attributes) {
    names.emplace_back(name);
    inputs.push_back(b.constant(read_attribute(name, *attribute.proto)));
  }

  Import import{.name = qualified_name(node.domain(), node.op_type()),
                .inputs = ports_for(names, inputs),
                .attribute_count = static_cast<uint32_t>(attributes.size())};
  const std::span<const Port> operands = std::span(import.inputs).first(operand_count);
  if (const Function* provider = find_export(options_.libraries, import.name)) {
    import.outputs = outputs_of(*provider, operands);
  } else {
    for (int i = 0; i < node.output_size(); ++i) import.outputs.push_back(result_port(node, i, declared[i], operands));
  }

  const IrFunction*& callee = by_signature_[describe_import(import)];
  if (!callee) {
    IrFunction& added = declare_import(b.module(), import.name, import.inputs, import.outputs);
    added.attribute_count = import.attribute_count;
    callee = &added;
  }
  return b.call(*callee, std::move(inputs));
}

}  // namespace pliant::onnx_import
