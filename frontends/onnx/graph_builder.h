#pragma once

#include <deque>
#include <unordered_set>

#include "frontends/onnx/declared_types.h"
#include "frontends/onnx/import_calls.h"
#include "frontends/onnx/node_order.h"
#include "frontends/onnx/scope.h"
#include "frontends/onnx/tensor_reader.h"

namespace pliant::onnx_import {

// Walks a model's graphs and functions, node by node. Functions are built in place, at each call.
class GraphBuilder {
 public:
  GraphBuilder(const onnx::ModelProto& model, const ImportOptions& options, TensorReader& tensors)
      : model_(model), options_(options), definitions_(model), tensors_(tensors), imports_(options, tensors) {}

  // Gives the model's outputs.
  Values build_model(Builder& builder, const std::vector<std::string>& input_names, const Values& inputs);
  // After that: adds the model's function of this name to the module, as an export.
  void export_function(Module& module, const std::string& name);

 private:
  class BoundGraph;
  class Translated;

  // What is left of a graph or a function.
  struct Rest {
    std::span<const onnx::NodeProto* const> nodes;
    std::span<const std::string_view> outputs;
  };

  Values build_graph(const onnx::GraphProto& graph, Scope& scope);
  Values build_rest(Rest rest, Scope& scope);
  // Gives the outputs of the whole graph if the node has built `rest` too.
  std::optional<Values> build_node(const onnx::NodeProto& proto, Rest rest, Scope& scope);
  Values call(const onnx::FunctionProto& function, const Values& inputs, Frame frame, const onnx::NodeProto& caller);
  const onnx::FunctionProto& standard_body(const Definition& definition, onnx::NodeProto node,
                                           const Attributes& attributes, const Values& inputs);
  void note_outputs(const onnx::NodeProto& node, const Scope& scope, SourceId source, size_t first_note) const;
  std::vector<Port> export_inputs(const onnx::FunctionProto& function, const Frame& frame) const;
  bool may_clone(Rest rest) const;

  const onnx::ModelProto& model_;
  const ImportOptions& options_;
  Definitions definitions_;
  TensorReader& tensors_;
  Imports imports_;
  DeclaredTypes declared_;
  std::unordered_map<const onnx::FunctionProto*, Values> first_arguments_;
  std::unordered_set<Value> callers_inputs_;  // The model's inputs that have no default.
  Builder* builder_ = nullptr;
  NodeOrder order_;
  std::deque<onnx::FunctionProto> standard_bodies_;
  std::unordered_map<std::string, SourceId> sources_;
  std::unordered_map<SourceId, std::vector<Type>> settled_types_;
  int64_t nodes_built_ = 0;
  int clone_depth_ = 0;
  int nesting_ = 0;
};

}  // namespace pliant::onnx_import
