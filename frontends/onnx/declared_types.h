#pragma once

#include <map>
#include <string>

#include "frontends/onnx/scope.h"
#include "vm/program/signature.h"

namespace pliant::onnx_import {

// The types that a model declares for its values, by name: hints, which nothing may rely on unchecked.
class DeclaredTypes {
 public:
  void add(const onnx::GraphProto& graph, const Frame& frame);
  void add(const google::protobuf::RepeatedPtrField<onnx::ValueInfoProto>& values, const Frame& frame);
  std::optional<Port> find(const std::string& name, const Frame& frame) const;

 private:
  // Each function has names of its own, so the key starts with Frame::caller.
  std::map<std::pair<std::string, std::string>, const onnx::TypeProto*> types_;
};

}  // namespace pliant::onnx_import
