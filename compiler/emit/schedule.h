#pragma once

#include <algorithm>
#include <span>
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

  // How many of `moments`, which are in order, lie in `span`.
  static int64_t count_within(std::span<const int64_t> moments, Span span) {
    return std::ranges::upper_bound(moments, span.end) - std::ranges::lower_bound(moments, span.begin);
  }

  // Whether none of the `uses` of `value` can run after `moment` in `region`. Those in the other arm of a branch
  // cannot.
  bool is_unused_after(Value value, std::span<const int64_t> uses, const Region* region, int64_t moment) const {
    for (; count_within(uses, {moment + 1, of(*region).end}) == 0; region = region->owner->parent) {
      if (region == value.region()) return true;
      if (region->owner->op == Op::loop) break;
      moment = of(*region->owner).end;
    }
    return false;
  }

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
