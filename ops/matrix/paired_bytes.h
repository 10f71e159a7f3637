#pragma once

#include "ops/matrix/blocks.h"

namespace pliant::matrix {

// With fewer rows, pairing a panel's words takes more time than it saves.
inline constexpr int64_t kRowsWorthPairing = 3 * kMaxTileRows;

// A block of up to kBlockDepth words, by the strips of Backend::paired.
void multiply_paired_bytes(const Backend& paired, const Strip& block, int64_t rows, Span columns);

}  // namespace pliant::matrix
