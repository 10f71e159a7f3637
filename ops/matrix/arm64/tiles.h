#pragma once

#include <vector>

#include "ops/matrix/tiles/narrow_tile.h"

namespace pliant::matrix::arm64 {

// The instructions that multiply a strip's terms.
enum class Multiply : uint8_t {
  floats,
  widened_bytes,  // Without any extension.
  biased_bytes,   // The dot product of two unsigned vectors.
  mixed_bytes,    // That of an unsigned and a signed one, which comes with i8mm.
  paired_bytes,   // i8mm's matmul, for Backend::paired.
};

// The instructions of a StripFunction and of a NarrowFunction.
std::vector<uint32_t> assemble_strip(Multiply multiply, TileKind kind);
std::vector<uint32_t> assemble_narrow_tile(bool has_dot_product, NarrowKind kind);

}  // namespace pliant::matrix::arm64
