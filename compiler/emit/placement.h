#pragma once

#include <unordered_map>

#include "compiler/ir/ir.h"

namespace pliant {

// Where a tensor is written as it is computed, so that what needs it there does not copy it.
struct Placement {
  enum class Kind : uint8_t {
    own,       // Planned memory of its own.
    boxed,     // A new counted object.
    part,      // In the result of the concat `user`, from `start` on.
    updated,   // As the result of `user`, an update that then changes it.
    yielded,   // As result `index` of the branch `user`.
    initial,   // As the first value of carried value `index` of the loop `user`.
    next,      // As its next value, in the spare one of its two buffers.
    in_place,  // Over its current value. This is for an update of it, or a branch or a loop that passes it on.
    grown,     // Over the boxed tensor that it is an update of: the result of a `grow`, or an exclusive one.
    scanned,   // As this iteration's slice of result `index` of the loop `user`.
  };

  Kind kind = Kind::own;
  const Node* user = nullptr;
  size_t index = 0;
  Dim start;
  bool is_strided = false;  // For a part that is not dense.
};

class Placements {
 public:
  Placement of(Value value) const {
    const auto found = placements_.find(value);
    return found == placements_.end() ? Placement{} : found->second;
  }
  void set(Value value, const Placement& placement) { placements_[value] = placement; }

 private:
  std::unordered_map<Value, Placement> placements_;
};

// Places what it can, and adds a copying map wherever an operand is not where or how its user needs it. Afterwards
// maps may be fused, but nothing else may change.
Placements place_tensors(Module& module);

// The value that holds the memory of `value`, a view or a reshape of it, and so on.
Value root_of(Value value);
// The root, if `value` is all of it in the same order; otherwise null.
Value whole_root_of(Value value);

}  // namespace pliant
