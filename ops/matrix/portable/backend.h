#pragma once

#include "ops/matrix/tiles/backends.h"

namespace pliant::matrix {

// Plain C++, for any CPU.
const Backends& portable_backends();
extern const Routines kPortableRoutines;

Code<NarrowFunction> portable_narrow_tile(NarrowKind kind);
void round_block_portable(const float* from, int64_t count, std::byte* to);

// Fills one panel from `first_row` on, whatever the strides.
void pack_strided(const Packing& p, int64_t panel, int64_t first_row);

}  // namespace pliant::matrix
