#pragma once

#include <cstdint>

#include "ops/matrix/tiles/panel.h"

// Weights that are kept in fewer than 32 bits. Their layouts are the same for every CPU, and saved executables rely on
// them and on the numbers here.
namespace pliant::matrix {

enum class WeightType : uint8_t { f16 = 0, bf16 = 1, int4 = 2, int8 = 3 };

inline constexpr int64_t kBlockGranule = 8;
// A block that is turned into floats fits the first-level cache, and the sums of one that meets bytes fit a float.
inline constexpr int64_t kLongestBlock = 128, kLongestByteBlock = 512;
// The narrow kernel adds its terms in one run, where a longer sum would lose the low bits of the later ones.
inline constexpr int64_t kDeepestNarrowMatrix = 32768;

// The length of the fewest equal blocks that cover `k`, so that the last is not a sliver.
constexpr int64_t equal_block(int64_t k, int64_t longest) {
  const int64_t granules = (k + longest - 1) / longest * kBlockGranule;
  return (k + granules - 1) / granules * kBlockGranule;
}

// Halves are packed like floats: [panels, k, kPanelWidth].
//
// An integer weight is (code - zero) * scale, with unsigned codes, and a scale and a zero for each column in each block
// of k. These are packed like a matrix of 32-bit words, whose rows are:
//   - if `has_zeros`, the zeros of four blocks in each word, lowest byte first. If not, every zero is `middle()`;
//   - for each block, a row of f32 scales and then its codes. Byte j of a word has the code j of int8, or of int4 the
//     code j in its low half and the code j + 4 in its high half.
// The last block is whole too, whatever k is.
struct NarrowFormat {
  WeightType type = WeightType::f16;
  int64_t block = 0;  // A multiple of kBlockGranule, up to one of those limits. Halves have none.
  bool has_zeros = false;

  constexpr bool is_half() const { return type == WeightType::f16 || type == WeightType::bf16; }
  constexpr int bits() const { return type == WeightType::int4 ? 4 : 8; }
  constexpr int codes_in_word() const { return 32 / bits(); }
  constexpr int middle() const { return 1 << (bits() - 1); }
  constexpr int shift_of(int code) const { return code % 4 * 8 + code / 4 * 4; }

  constexpr int64_t blocks(int64_t k) const { return (k + block - 1) / block; }
  constexpr int64_t zero_rows(int64_t k) const { return has_zeros ? (blocks(k) + 3) / 4 : 0; }
  constexpr int64_t block_rows() const { return 1 + block / codes_in_word(); }
  constexpr int64_t word_rows(int64_t k) const { return zero_rows(k) + blocks(k) * block_rows(); }

  constexpr bool is_valid(bool rounds_rows) const {
    if (is_half()) return !has_zeros && !rounds_rows;
    return (type == WeightType::int4 || type == WeightType::int8) && block > 0 &&
           block <= (rounds_rows ? kLongestByteBlock : kLongestBlock) && block % kBlockGranule == 0;
  }
};

}  // namespace pliant::matrix
