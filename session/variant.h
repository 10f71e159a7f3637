#pragma once

#include <set>

#include "session/interface/compile_options.h"

namespace pliant {

// How one compilation of a model differs from what the model declares. An empty one does not.
struct Variant {
  InputShapes ranks;            // Inputs whose sizes are all free, and whose rank is not the declared one.
  std::set<std::string> apart;  // Names of sizes on which inputs need not agree.

  bool is_empty() const { return ranks.empty() && apart.empty(); }
  friend bool operator==(const Variant&, const Variant&) = default;
};

// The rank of a tensor, or the one that all items of a sequence share.
std::optional<size_t> rank_of(const Datum& value);

// The value at `position`; leaving off the last ones is giving none for them. Throws an input error if the input has
// no rank and no value, and needs one.
const Datum& value_for(std::span<const Port> inputs, std::span<const Datum> values, size_t position);

// Gives those of `inputs` that have no rank the one of their value, and with `takes_types` its element type too.
Variant with_ranks_of(std::span<const Port> inputs, std::span<const Datum> values, bool takes_types);

}  // namespace pliant
