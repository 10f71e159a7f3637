#pragma once

#include <onnx/onnx_pb.h>

#include <string_view>
#include <unordered_map>
#include <vector>

namespace pliant::onnx_import {

using NodeProtos = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

// As in: node "encoder/add_1" (Add). A node without a name is known by its first output.
std::string describe_node(const onnx::NodeProto& node);

// Puts nodes after those whose results they use, in their subgraphs too. An order that is right already stays.
class NodeOrder {
 public:
  // Throws for a cycle, or a name with two definitions.
  const std::vector<const onnx::NodeProto*>& of(const NodeProtos& nodes);

 private:
  using Names = std::vector<std::string_view>;

  Names uses(const onnx::NodeProto& node);
  const Names& captures(const onnx::GraphProto& graph);

  std::unordered_map<const NodeProtos*, std::vector<const onnx::NodeProto*>> orders_;
  std::unordered_map<const onnx::GraphProto*, Names> captures_;
};

}  // namespace pliant::onnx_import
