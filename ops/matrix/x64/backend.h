#pragma once

#include "ops/matrix/tiles/backends.h"

namespace pliant::matrix {

enum class Vectors : uint8_t { avx2, avx512, avx512_vnni };

Code<StripFunction> generate_strip(Vectors vectors, Terms terms, TileKind kind);
Code<NarrowFunction> generate_narrow_tile(Vectors vectors, NarrowKind kind);
void pack_avx2(const Packing& p, int64_t first, int64_t last);
void round_block_avx2(const float* from, int64_t count, std::byte* to);
void update_avx2(const ProductUpdate<float>& u);
void update_avx2(const ProductUpdate<double>& u);
void update_avx512(const ProductUpdate<float>& u);
void update_avx512(const ProductUpdate<double>& u);

}  // namespace pliant::matrix
