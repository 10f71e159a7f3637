#include "frontends/onnx/node_order.h"

#include <unordered_set>

#include "vm/core/error.h"

namespace pliant::onnx_import {

std::string describe_node(const onnx::NodeProto& node) {
  if (node.name().empty())
    for (const std::string& output : node.output())
      if (!output.empty()) return fmt::format("the node that makes {:?} ({})", output, node.op_type());
  return fmt::format("node {:?} ({})", node.name(), node.op_type());
}

NodeOrder::Names NodeOrder::uses(const onnx::NodeProto& node) {
  Names names(node.input().begin(), node.input().end());
  for (const onnx::AttributeProto& attribute : node.attribute())
    if (attribute.has_g()) std::ranges::copy(captures(attribute.g()), std::back_inserter(names));
  return names;
}

const NodeOrder::Names& NodeOrder::captures(const onnx::GraphProto& graph) {
  if (const auto found = captures_.find(&graph); found != captures_.end()) return found->second;
  std::unordered_set<std::string_view> known;
  for (const auto& input : graph.input()) known.insert(input.name());
  for (const auto& initializer : graph.initializer()) known.insert(initializer.name());
  for (const auto& initializer : graph.sparse_initializer()) known.insert(initializer.values().name());
  for (const auto& node : graph.node()) known.insert(node.output().begin(), node.output().end());

  Names names;
  for (const auto& node : graph.node())
    for (const std::string_view name : uses(node))
      if (known.insert(name).second) names.push_back(name);
  for (const auto& output : graph.output())
    if (known.insert(output.name()).second) names.push_back(output.name());
  return captures_[&graph] = std::move(names);
}

const std::vector<const onnx::NodeProto*>& NodeOrder::of(const NodeProtos& nodes) {
  if (const auto found = orders_.find(&nodes); found != orders_.end()) return found->second;
  std::unordered_map<std::string_view, int> makers;
  for (int i = 0; i < nodes.size(); ++i)
    for (const std::string& name : nodes[i].output())
      if (!name.empty() && !makers.emplace(name, i).second)
        throw Error(ErrorCode::model, "{:?} is made twice, by {} and by {}", name, describe_node(nodes[makers[name]]),
                    describe_node(nodes[i]));

  enum class State : uint8_t { unseen, waiting, placed };
  std::vector<State> states(nodes.size());
  std::vector<const onnx::NodeProto*> order;
  std::vector<std::pair<int, Names>> waiting;  // Each with the names that it has yet to wait for.
  const auto start = [&](int node) {
    states[node] = State::waiting;
    waiting.emplace_back(node, uses(nodes[node]));
  };
  for (int root = 0; root < nodes.size(); ++root) {
    if (states[root] == State::unseen) start(root);
    while (!waiting.empty()) {
      auto& [node, names] = waiting.back();
      if (names.empty()) {
        states[node] = State::placed;
        order.push_back(&nodes[node]);
        waiting.pop_back();
        continue;
      }
      const auto maker = makers.find(names.back());
      names.pop_back();
      if (maker == makers.end() || states[maker->second] == State::placed) continue;
      if (states[maker->second] == State::waiting)
        throw Error(ErrorCode::model, "the graph has a cycle: {} needs {:?}, which needs its result",
                    describe_node(nodes[node]), maker->first);
      start(maker->second);
    }
  }
  return orders_[&nodes] = std::move(order);
}

}  // namespace pliant::onnx_import
