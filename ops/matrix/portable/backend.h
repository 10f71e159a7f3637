#pragma once

#include "ops/matrix/tiles/backend.h"

namespace pliant::matrix {

// Plain C++, for any CPU.
const Backend& portable_backend();

// Fills one panel from `first_row` on, whatever the strides.
void pack_strided(const Packing& p, int64_t panel, int64_t first_row);

}  // namespace pliant::matrix
