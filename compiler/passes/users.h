#pragma once

#include <unordered_map>

#include "compiler/ir/ir.h"

namespace pliant {

// The nodes that have each value as an operand, once for each time, and a null for each time that a region yields it.
class Users {
 public:
  explicit Users(const Region& body) {
    add_yields(body);
    for_each_node(body, [&](Node& node) {
      for (const Value operand : node.operands) users_[operand].push_back(&node);
      for (const Region* region : node.regions) add_yields(*region);
    });
  }

  std::span<Node* const> of(Value value) const {
    const auto found = users_.find(value);
    return found == users_.end() ? std::span<Node* const>() : found->second;
  }
  // Null unless it has just that one use.
  Node* only(Value value) const { return of(value).size() == 1 ? of(value)[0] : nullptr; }

 private:
  void add_yields(const Region& region) {
    for (const Value yield : region.yields) users_[yield].push_back(nullptr);
  }

  std::unordered_map<Value, std::vector<Node*>> users_;
};

}  // namespace pliant
