#pragma once

#include <unordered_map>

#include "compiler/ir/ir.h"

namespace pliant {

// A node, taken apart into what its copies in other steps of an unrolled loop share with it, and what they do not.
struct NodePattern {
  size_t form = 0;  // Equal for nodes that differ only in `uses` and `offsets`, or are constants of one type.
  size_t position = 0;
  Values uses;   // The operands; for a body, the tensor of each load.
  Dims offsets;  // For each integer formula in the body, the part that mentions no index.
};

// The patterns of those nodes of a region that a recovered loop can hold.
class Patterns {
 public:
  explicit Patterns(const Region& region);

  const NodePattern* of(const Node* node) const {
    const auto found = patterns_.find(node);
    return found == patterns_.end() ? nullptr : &found->second;
  }

 private:
  std::unordered_map<const Node*, NodePattern> patterns_;
};

// Fills in `copy`, which has its results already, as `node` with other uses and offsets.
void fill_from_pattern(Node& copy, const Node& node, const Values& uses, const Dims& offsets);

}  // namespace pliant
