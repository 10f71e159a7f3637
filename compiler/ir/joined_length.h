#pragma once

#include "compiler/ir/value.h"

namespace pliant {

// The sum of the parts' sizes along `axis`. Where a tensor was cut in two and is joined again, that is its old size.
Dim joined_length(const Values& parts, int64_t axis);

}  // namespace pliant
