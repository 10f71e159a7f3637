#pragma once

#include "compiler/builder/builder.h"

namespace pliant {

struct Accumulation {
  Operation operation = Operation::add;  // Or mul.
  bool is_exclusive = false;             // Whether an element is left out of its own total.
  bool is_reversed = false;
};

// Running totals along `axis`.
Value cumulative(Builder& b, Value x, const Dim& axis, const Accumulation& how);

}  // namespace pliant
