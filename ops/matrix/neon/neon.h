#pragma once

#include "ops/matrix/tiles/backends.h"

// This folder is built only for AArch64.
namespace pliant::matrix {

extern const Routines kNeonRoutines;
void pack_neon(const Packing& p, int64_t first, int64_t last);
void round_block_neon(const float* from, int64_t count, std::byte* to);
void update_neon(const ProductUpdate<float>& u);
void update_neon(const ProductUpdate<double>& u);

}  // namespace pliant::matrix
