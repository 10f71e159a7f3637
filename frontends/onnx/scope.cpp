#include "frontends/onnx/scope.h"

namespace pliant::onnx_import {

void Scope::define(std::string_view name, Value value) {
  if (!name.empty() && values.try_emplace(name, value).first->second != value)
    throw Error(ErrorCode::model, "two inputs or initializers are named {:?}", name);
}

void Scope::refuse_redefinition(const NodeProtos& nodes) const {
  for (const onnx::NodeProto& node : nodes)
    for (const std::string& name : node.output())
      if (!name.empty() && values.contains(name))
        throw Error(ErrorCode::model, "{:?} is an input or an initializer, and is made again by {}", name,
                    describe_node(node));
}

Attributes attributes_of(const onnx::NodeProto& node, const Scope& scope) {
  Attributes attributes;
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (attribute.name().starts_with("__")) continue;  // The standard leaves these to tools, for their own notes.
    if (attributes.contains(attribute.name()))
      throw Error(ErrorCode::model, "the attribute {} is given twice", attribute.name());
    const Attributes& of_call = scope.frame->attributes;
    if (attribute.ref_attr_name().empty())
      attributes[attribute.name()] = {&attribute, &scope};
    else if (scope.frame->caller.empty())
      throw Error(ErrorCode::model, "the attribute {} refers to {}, but is in no function", attribute.name(),
                  attribute.ref_attr_name());
    else if (const auto given = of_call.find(attribute.ref_attr_name()); given != of_call.end())
      attributes[attribute.name()] = given->second;
  }
  return attributes;
}

}  // namespace pliant::onnx_import
