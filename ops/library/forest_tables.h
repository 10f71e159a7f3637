#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

// The tables of a compiled forest. Executables store them, so their layout is permanent.
//
// Each feature of a row is first turned into one or more u32 *keys*, which leaves every split as the same test.
namespace pliant::forest {

// keys, x [rows, features], columns, values (f64, in sorted runs), rows, then the counts of the columns, the features,
// the keys of a row and the values. The keys are [blocks, keys of a row, kLanes].
inline constexpr std::string_view kKeysOfF32 = "forest_keys_f32";
inline constexpr std::string_view kKeysOfF64 = "forest_keys_f64";
// scores [rows, targets], keys, nodes, trees, votes, and then the sizes in Walk.
inline constexpr std::string_view kVotesOfF32 = "forest_votes_f32";
inline constexpr std::string_view kVotesOfF64 = "forest_votes_f64";

// The rows in a block. The range of these kernels counts blocks.
inline constexpr int64_t kLanes = 8;

inline constexpr uint32_t kHighestKey = UINT32_MAX;
inline constexpr uint32_t kUnlistedCategory = 0, kMissingCategory = 1, kFirstCategory = 2;
inline constexpr uint32_t kCategoriesInWord = 32;

enum class Code : uint32_t {
  bits_nan_low,   // ordered_bits of the feature, or 0 for NaN.
  bits_nan_high,  // The same, or kHighestKey for NaN.
  rank_nan_low,   // rank_key among the column's values.
  rank_nan_high,
  category,     // kFirstCategory plus the position among the column's values.
  category_bit  // 1 << (category % kCategoriesInWord).
};

struct Column {
  uint32_t feature;
  Code code;
  uint32_t first_value, value_count;
};

// A row goes on to the node at `next` - 1, or to the one after that if (its key & `mask`) > `threshold`. Nodes are
// addressed in halves, so that a carry into `next` and one `and` both choose the child and keep it within the table.
//
// A leaf has the threshold kHighestKey, and leads to itself. It adds the votes from `mask` on to the targets from `key`
// on.
struct Node {
  uint32_t key;  // Its position in a block: kLanes times the column.
  uint32_t threshold;
  uint32_t next;
  uint32_t mask;
};
inline constexpr uint32_t kHalvesInNode = 2;

// The table has a multiple of kLanes of these.
struct Tree {
  uint32_t root, depth;
};

struct Walk {
  int64_t rows;
  int64_t tree_count;
  int64_t deepest;
  int64_t width;  // The votes of each leaf.
  int64_t targets;
  int64_t keys_in_row;  // This and `node_count` are powers of 2, and the latter is at least 2.
  int64_t node_count;
  int64_t vote_count;
  int64_t has_masks;    // If not, every split's mask is all ones.
  int64_t takes_least;  // In place of the sum. NaN then stands for no vote.
};

// In the order of the numbers, and the same for both zeros.
inline uint32_t ordered_bits(float number) {
  const auto bits = std::bit_cast<int32_t>(number + 0.0F);
  return static_cast<uint32_t>(bits ^ ((bits >> 31) | INT32_MIN));
}

// For a number that `position` of the values are less than.
inline uint32_t rank_key(uint32_t position, bool is_listed) { return 2 * position + 1 + uint32_t{is_listed}; }

}  // namespace pliant::forest
