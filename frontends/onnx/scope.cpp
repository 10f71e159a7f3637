#include "frontends/onnx/scope.h"

namespace pliant::onnx_import {

Attributes attributes_of(const onnx::NodeProto& node, const Scope& scope) {
  Attributes attributes;
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (attribute.name().starts_with("__")) continue;  // The standard leaves these to tools, for their own notes.
    if (attributes.contains(attribute.name()))
      throw Error(ErrorCode::model, "the attribute {} is given twice", attribute.name());
    const Attributes& of_call = scope.frame->attributes;
    if (attribute.ref_attr_name().empty())
      attributes[attribute.name()] = {&attribute, &scope};
    else if (const auto given = of_call.find(attribute.ref_attr_name()); given != of_call.end())
      attributes[attribute.name()] = given->second;
  }
  return attributes;
}

}  // namespace pliant::onnx_import
