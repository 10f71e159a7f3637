#include "frontends/onnx/ports.h"

#include <unordered_map>
#include <unordered_set>

#include "vm/core/error.h"

namespace pliant::onnx_import {
namespace {

// Before this IR version every initializer had to be listed as an input, so that said nothing.
constexpr int64_t kFirstVersionWithDefaults = 4;

Extent extent_of(const onnx::TensorShapeProto::Dimension& size, SizeNames names) {
  if (size.has_dim_value()) return {.size = std::max<int64_t>(size.dim_value(), -1)};
  const std::string& name = size.dim_param();
  const bool is_placeholder = name == "?" || name == "-1" || name == "None";
  return {.name = is_placeholder && names == SizeNames::as_meant ? "" : name};
}

}  // namespace

DType element_type(int32_t number) {
  if (const std::optional<DType> dtype = dtype_numbered(number)) return *dtype;
  throw Error(ErrorCode::unsupported, "element type {} ({}) is not supported", number,
              onnx::TensorProto::DataType_IsValid(number) ? onnx::TensorProto::DataType_Name(number) : "unknown");
}

Port port_from_proto(const onnx::TypeProto& type, SizeNames names) {
  Port port{.is_optional = type.has_optional_type()};
  const onnx::TypeProto& content = port.is_optional ? type.optional_type().elem_type() : type;
  port.is_sequence = content.has_sequence_type();
  const onnx::TypeProto& item = port.is_sequence ? content.sequence_type().elem_type() : content;
  if (item.has_map_type() && item.map_type().value_type().has_tensor_type()) {
    port.key_dtype = element_type(item.map_type().key_type());
    port.dtype = element_type(item.map_type().value_type().tensor_type().elem_type());
    port.shape.emplace(1);
    return port;
  }
  if (!item.has_tensor_type())
    throw Error(ErrorCode::unsupported, "expected the type of a tensor, a map, a sequence or an optional, found {}",
                item.value_case() == onnx::TypeProto::VALUE_NOT_SET ? "none" : "a sparse or a nested type");
  port.dtype = element_type(item.tensor_type().elem_type());
  if (item.tensor_type().has_shape())
    std::ranges::transform(item.tensor_type().shape().dim(), std::back_inserter(port.shape.emplace()),
                           [&](const auto& size) { return extent_of(size, names); });
  return port;
}

onnx::TypeProto type_to_proto(const Type& type) {
  onnx::TypeProto whole, *part = &whole;
  if (type.is_optional) part = part->mutable_optional_type()->mutable_elem_type();
  if (type.kind == Type::Kind::sequence) part = part->mutable_sequence_type()->mutable_elem_type();
  part->mutable_tensor_type()->set_elem_type(static_cast<int32_t>(type.dtype));
  if (!type.is_ranked()) return whole;
  onnx::TensorShapeProto& shape = *part->mutable_tensor_type()->mutable_shape();
  for (const Dim& size : type.pattern().shape) {
    auto& declared = *shape.add_dim();
    if (size != kVaries) declared.set_dim_value(size.constant_term());
  }
  return whole;
}

std::vector<Port> input_ports(const onnx::ModelProto& model, SizeNames names) {
  const onnx::GraphProto& graph = model.graph();
  std::unordered_map<std::string_view, int> initializers;
  for (int i = 0; i < graph.initializer_size(); ++i) initializers[graph.initializer(i).name()] = i;
  const int dense_count = graph.initializer_size();
  for (int i = 0; i < graph.sparse_initializer_size(); ++i)
    initializers[graph.sparse_initializer(i).values().name()] = dense_count + i;

  std::vector<Port> ports;
  std::unordered_set<std::string_view> seen;
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (!seen.insert(input.name()).second) throw Error(ErrorCode::model, "two inputs are named {:?}", input.name());
    const auto initializer = initializers.find(input.name());
    if (initializer != initializers.end() && model.ir_version() < kFirstVersionWithDefaults) continue;
    try {
      ports.push_back(port_from_proto(input.type(), names));
      if (ports.back().key_dtype && ports.back().is_sequence)
        throw Error(ErrorCode::unsupported, "a sequence of maps can only be an output");
    } catch (const Error& error) {
      throw error.within(fmt::format("input {:?}", input.name()));
    }
    Port& port = ports.back();
    port.name = input.name();
    if (initializer == initializers.end()) continue;
    const int position = initializer->second;
    port.default_value = position;
    if (!port.shape)
      port.shape.emplace(position < dense_count ? graph.initializer(position).dims_size()
                                                : graph.sparse_initializer(position - dense_count).dims_size());
  }
  return ports;
}

}  // namespace pliant::onnx_import
