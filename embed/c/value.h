#pragma once

#include <pliant.h>

#include <variant>
#include <vector>

#include "serialize/dlpack.h"

// What a pliant_value is. Copies share the elements.
struct pliant_value_data {
  // Numbers lie as the C program sees them and are read anew by each run, so a borrowed tensor may be refilled.
  using Numbers = pliant::ExportedTensor;
  using Strings = pliant::Tensor;
  using Items = std::vector<pliant_value_data>;

  // In the order of pliant_kind. Mutable only because a DLTensor's pointers are not const.
  mutable std::variant<pliant::None, Numbers, Strings, Items> content;
};

namespace pliant::c {

// Shares the elements of `datum`.
pliant_value_data value_of(const Datum& datum);
// The same, but it keeps no numbers alive, for those that a run is still using.
pliant_value_data borrowed_value_of(const Datum& datum);

// Borrows the numbers that lie as a Tensor's do, so `value` must outlive the result.
Datum read_value(const pliant_value& value);
// Borrows nothing.
Datum copy_value(const pliant_value& value);

}  // namespace pliant::c
