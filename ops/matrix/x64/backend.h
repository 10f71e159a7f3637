#pragma once

#include "ops/matrix/tiles/backend.h"
#include "vm/platform/target.h"

namespace pliant::matrix {

// The best that `cpu` runs, or null if it runs none.
const Backend* x64_backend(Target cpu);

StripCode generate_avx2_strip(TileKind kind);
StripCode generate_avx512_strip(TileKind kind);
void pack_avx2(const Packing& p, int64_t first, int64_t last);

}  // namespace pliant::matrix
