#pragma once

#include "compiler/ir/ir.h"

namespace pliant::stateful {

// How far before and after its own position a query may see keys.
struct Band {
  std::optional<int64_t> behind;  // Absent if it sees the whole past.
  int64_t ahead = 0;
};

// Nothing unless the node's scores provably hide all the keys that are far enough ahead.
std::optional<Band> band_of(Module& module, const Node& attention);

}  // namespace pliant::stateful
