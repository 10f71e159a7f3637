#pragma once

#include <unordered_map>

#include "compiler/ir/ir.h"

namespace pliant {

// The order in which a function's code is laid out. Maps that share a kernel share a moment.
class Schedule {
 public:
  // For a loop or a branch, from before its regions to after them. For a region, the end is when it yields.
  struct Span {
    int64_t begin = 0;
    int64_t end = 0;
  };

  explicit Schedule(const Region& body) { number(body); }

  Span of(const Node& node) const { return nodes_.at(&node); }
  Span of(const Region& region) const { return regions_.at(&region); }
  int64_t definition_of(Value value) const { return value.node() ? of(*value.node()).end : of(*value.region()).begin; }

 private:
  void number(const Region& region) {
    const int64_t begin = ++now_;
    for (const Node* node : region.nodes) {
      const int64_t start = node->fused ? now_ : ++now_;
      for (const Region* inner : node->regions) number(*inner);
      nodes_[node] = {start, node->regions.empty() ? now_ : ++now_};
    }
    regions_[&region] = {begin, ++now_};
  }

  std::unordered_map<const Node*, Span> nodes_;
  std::unordered_map<const Region*, Span> regions_;
  int64_t now_ = 0;
};

}  // namespace pliant
