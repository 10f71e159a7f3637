#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <string_view>
#include <unordered_map>

#include "frontends/onnx/definitions.h"

namespace pliant::onnx_import {

struct Scope;

struct Attribute {
  const onnx::AttributeProto* proto = nullptr;
  const Scope* scope = nullptr;  // Where it was written, which is what a graph in it sees.
};
using Attributes = std::map<std::string_view, Attribute>;

// The model's graph, or one call of a function.
struct Frame {
  Opsets opsets;
  Attributes attributes;
  std::string caller;  // Goes before the descriptions of its nodes.
  int depth = 0;
};

// The values of one graph by name. A function's input that the call leaves out is null.
struct Scope {
  const Frame* frame = nullptr;
  const Scope* parent = nullptr;
  std::unordered_map<std::string_view, Value> values;

  Value find(std::string_view name) const {
    for (const Scope* scope = this; scope; scope = scope->parent)
      if (const auto found = scope->values.find(name); found != scope->values.end()) return found->second;
    throw Error(ErrorCode::model, "{:?} is used, but no node, input or initializer has that name", name);
  }

  // For an input or an initializer. Throws if another of this graph has the name and not the same value.
  void define(std::string_view name, Value value);
  // Throws if one of `nodes` makes a name that is defined here already. That of an outer graph may be hidden.
  void refuse_redefinition(const NodeProtos& nodes) const;
};

// The node's attributes, with references followed to the attributes of the call.
Attributes attributes_of(const onnx::NodeProto& node, const Scope& scope);

}  // namespace pliant::onnx_import
