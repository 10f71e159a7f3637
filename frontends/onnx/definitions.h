#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <string>
#include <tuple>

#include "frontends/onnx/node_order.h"
#include "frontends/onnx/operator.h"

namespace onnx {
class OpSchema;
}

namespace pliant::onnx_import {

using Opsets = std::map<std::string, int64_t, std::less<>>;  // By plain domain.

// `inherited`, with `imports` in place of what it says of their domains. Throws for an opset newer than Pliant knows.
Opsets read_opsets(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports, Opsets inherited = {});

// What a node's operator means: `translation` or `function`, or else the function body in `schema`.
struct Definition {
  const Operator* translation = nullptr;
  const onnx::FunctionProto* function = nullptr;
  const onnx::OpSchema* schema = nullptr;
  int64_t opset = 0;
  bool is_import = false;  // Pliant knows nothing of its domain, so a library or the host must provide it.

  bool is_supported() const;
  // Throws unless the node has as many inputs and outputs as the definition allows.
  void check_counts(const onnx::NodeProto& node) const;
  // Throws for a gap in a list of inputs, or a tensor of a type that the operator does not take. Types that its newest
  // version has added will do in any version.
  void check_inputs(const Values& inputs) const;
  // The standard's body for `node`, whose attributes are no references.
  onnx::FunctionProto standard_body(const onnx::NodeProto& node, const Values& inputs) const;
};

class Definitions {
 public:
  // Throws one error that lists every unsupported operator that the model uses.
  explicit Definitions(const onnx::ModelProto& model);

  Definition find(const onnx::NodeProto& node, const Opsets& opsets) const;
  int64_t node_count() const { return node_count_; }  // In the model, with its subgraphs and functions.
  // Of `nodes`, with their subgraphs and a copy of a function for each call, as far as `levels` down.
  int64_t expanded_count(const NodeProtos& nodes, int levels);
  bool has_imports() const { return has_imports_; }

 private:
  using FunctionKey = std::tuple<std::string_view, std::string_view, std::string_view>;

  const onnx::FunctionProto* function_for(const onnx::NodeProto& node) const;

  std::map<FunctionKey, const onnx::FunctionProto*> functions_;
  std::map<const NodeProtos*, int64_t> expanded_counts_;
  int64_t node_count_ = 0;
  bool has_imports_ = false;
};

}  // namespace pliant::onnx_import
