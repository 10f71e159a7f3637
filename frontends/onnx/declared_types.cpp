#include "frontends/onnx/declared_types.h"

#include "frontends/onnx/ports.h"
#include "vm/core/error.h"

namespace pliant::onnx_import {

void DeclaredTypes::add(const onnx::GraphProto& graph, const Frame& frame) {
  add(graph.value_info(), frame);
  add(graph.output(), frame);
}

void DeclaredTypes::add(const google::protobuf::RepeatedPtrField<onnx::ValueInfoProto>& values, const Frame& frame) {
  for (const onnx::ValueInfoProto& value : values)
    if (value.has_type()) types_[{frame.caller, value.name()}] = &value.type();
}

std::optional<Port> DeclaredTypes::find(const std::string& name, const Frame& frame) const {
  const auto found = types_.find({frame.caller, name});
  if (found == types_.end()) return std::nullopt;
  try {
    return port_from_proto(*found->second);
  } catch (const Error&) {
    return std::nullopt;  // A hint may be incomplete.
  }
}

}  // namespace pliant::onnx_import
