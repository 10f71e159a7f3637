// Walks decision trees without a branch on the data. Whatever the tables hold, every index that is read from them is
// masked or clamped, and every walk has a bounded number of steps.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "ops/library/families.h"
#include "ops/library/forest_tables.h"

namespace pliant::library {
namespace forest_family {
namespace {

using namespace forest;

// These blocks go through a tree while its nodes are in the cache.
constexpr int64_t kBlocksInTile = 8;
// Nearly every path is this long, so no walk looks for its end sooner.
constexpr int64_t kSureSteps = 6;

uint32_t searched_key(double x, Code code, const double* values, uint32_t count) {
  uint32_t position = 0;
  for (uint32_t left = count; left > 1; left -= left / 2) position += values[position + left / 2] <= x ? left / 2 : 0;
  const bool is_listed = count > 0 && values[position] == x, is_missing = std::isnan(x);
  if (code == Code::rank_nan_low || code == Code::rank_nan_high) {
    if (is_missing) return code == Code::rank_nan_low ? 0 : kHighestKey;
    return rank_key(position + uint32_t{count > 0 && values[position] < x}, is_listed);
  }
  static_assert(kUnlistedCategory == 0);
  const uint32_t category = (kFirstCategory + position) * uint32_t{is_listed} + kMissingCategory * uint32_t{is_missing};
  return code == Code::category ? category : 1U << (category % kCategoriesInWord);
}

template <typename T>
int32_t make_keys(const Slot* slots, int64_t begin, int64_t end, const void*, const Stop& stop) {
  const int64_t rows = slots[4].integer, features = slots[6].integer, value_count = slots[8].integer;
  const std::span columns(static_cast<const Column*>(slots[2].address), slots[5].integer);
  for (int64_t block = begin; block < end; ++block) {
    stop.check();
    uint32_t* keys = static_cast<uint32_t*>(slots[0].address) + block * slots[7].integer * kLanes;
    const int64_t lanes = std::min(kLanes, rows - block * kLanes);
    for (const Column& column : columns) {
      const T* x = static_cast<const T*>(slots[1].address) + block * kLanes * features +
                   std::min<int64_t>(column.feature, features - 1);
      if (column.code <= Code::bits_nan_high) {
        const uint32_t missing = column.code == Code::bits_nan_low ? 0 : kHighestKey;
        for (int64_t lane = 0; lane < lanes; ++lane) {
          const auto number = static_cast<float>(x[lane * features]);
          const uint32_t if_missing = -uint32_t{std::isnan(number)};
          keys[lane] = (ordered_bits(number) & ~if_missing) | (missing & if_missing);
        }
      } else {
        const int64_t first = std::min<int64_t>(column.first_value, value_count);
        const int64_t count = std::min<int64_t>(column.value_count, value_count - first);
        const double* values = static_cast<const double*>(slots[3].address) + first;
        for (int64_t lane = 0; lane < lanes; ++lane)
          keys[lane] = searched_key(x[lane * features], column.code, values, count);
      }
      keys += kLanes;
    }
  }
  return 0;
}

using Places = std::array<uint32_t, kLanes>;

class Nodes {
 public:
  Nodes(const void* table, const Walk& sizes)
      : table_(static_cast<const char*>(table)),
        place_mask_((sizes.node_count - 1) * kHalvesInNode),
        key_mask_((sizes.keys_in_row - 1) * kLanes) {}

  const Node& operator[](uint64_t place) const {
    return *reinterpret_cast<const Node*>(table_ + place * (sizeof(Node) / kHalvesInNode));
  }

  // Takes each of `places` to its leaf. Lane n has the keys from keys[n * kKeyStride] on. The lanes do not depend on
  // each other, so the CPU overlaps their loads, which is faster than AVX2's gathers.
  template <int kKeyStride, bool kHasMasks>
  [[gnu::noinline]] void descend(Places& places, const uint32_t* keys, int64_t depth) const {
    const Nodes nodes = *this;
    std::array<uint64_t, kLanes> at;
#pragma GCC unroll 8
    for (int lane = 0; lane < kLanes; ++lane) at[lane] = places[lane] & nodes.place_mask_;
    for (int64_t steps = kSureSteps; depth > 0; steps = 2) {
      steps = std::min(steps, depth);
      depth -= steps;
      do {
#pragma GCC unroll 8
        for (int lane = 0; lane < kLanes; ++lane) {
          const Node& node = nodes[at[lane]];
          uint32_t key = (keys + lane * kKeyStride)[node.key & nodes.key_mask_];
          if constexpr (kHasMasks) key &= node.mask;
          at[lane] = (node.next + uint32_t{key > node.threshold}) & nodes.place_mask_;
        }
      } while (--steps > 0);
      if (depth <= 2) continue;
      uint32_t thresholds = kHighestKey;
#pragma GCC unroll 8
      for (const uint64_t place : at) thresholds &= nodes[place].threshold;
      if (thresholds == kHighestKey) break;
    }
#pragma GCC unroll 8
    for (int lane = 0; lane < kLanes; ++lane) places[lane] = at[lane];
  }

 private:
  const char* table_;
  uint32_t place_mask_, key_mask_;
};

// Each score meets the trees in their order, however the rows are divided, so its bits depend only on its row.
template <typename T>
class Voting {
 public:
  Voting(const Slot* slots, const Walk& sizes, const Stop& stop)
      : sizes_(sizes),
        stop_(stop),
        scores_(static_cast<T*>(slots[0].address)),
        keys_(static_cast<const uint32_t*>(slots[1].address)),
        nodes_(slots[2].address, sizes),
        trees_(static_cast<const Tree*>(slots[3].address)),
        votes_(static_cast<const T*>(slots[4].address)) {}

  void run(int64_t begin, int64_t end) const {
    const int64_t end_row = std::min(end * kLanes, sizes_.rows), whole = end_row / kLanes;
    if (begin >= end) return;
    std::fill(scores_of(begin * kLanes), scores_of(end_row), sizes_.takes_least ? NAN : 0);
    for (int64_t block = begin; block < whole; block += kBlocksInTile)
      walk_blocks(block, std::min(block + kBlocksInTile, whole));
    for (int64_t row = whole * kLanes; row < end_row; ++row) walk_row(row);
  }

 private:
  T* scores_of(int64_t row) const { return scores_ + row * sizes_.targets; }
  const uint32_t* keys_of(int64_t block) const { return keys_ + block * sizes_.keys_in_row * kLanes; }

  template <int kKeyStride>
  void descend(Places& places, const uint32_t* keys, uint32_t depth) const {
    const int64_t steps = std::min<int64_t>(depth, sizes_.deepest);
    sizes_.has_masks ? nodes_.descend<kKeyStride, true>(places, keys, steps)
                     : nodes_.descend<kKeyStride, false>(places, keys, steps);
  }

  // A lane is a row.
  void walk_blocks(int64_t begin, int64_t end) const {
    for (const Tree& tree : std::span(trees_, sizes_.tree_count)) {
      stop_.check();
      for (int64_t block = begin; block < end; ++block) {
        Places places;
        places.fill(tree.root);
        descend<1>(places, keys_of(block), tree.depth);
        count(places, scores_of(block * kLanes), sizes_.targets);
      }
    }
  }

  // A lane is a tree.
  void walk_row(int64_t row) const {
    for (int64_t first = 0; first < sizes_.tree_count; first += kLanes) {
      stop_.check();
      Places places;
      uint32_t depth = 0;
      for (int lane = 0; lane < kLanes; ++lane) {
        places[lane] = trees_[first + lane].root;
        depth = std::max(depth, trees_[first + lane].depth);
      }
      descend<0>(places, keys_of(row / kLanes) + row % kLanes, depth);
      count(std::span(places).first(std::min(kLanes, sizes_.tree_count - first)), scores_of(row), 0);
    }
  }

  void count(std::span<const uint32_t> leaves, T* scores, int64_t stride) const {
    const int64_t width = sizes_.width, last_target = sizes_.targets - width, last_vote = sizes_.vote_count - width;
    const auto for_each_leaf = [&](auto take) {
      for (const uint32_t place : leaves) {
        const Node& leaf = nodes_[place];
        take(scores + std::min<int64_t>(leaf.key, last_target), votes_ + std::min<int64_t>(leaf.mask, last_vote));
        scores += stride;
      }
    };
    if (sizes_.takes_least) {
      for_each_leaf([&](T* score, const T* vote) {
        for (int64_t i = 0; i < width; ++i) score[i] = vote[i] < score[i] || std::isnan(score[i]) ? vote[i] : score[i];
      });
    } else if (width == 1) {
      for_each_leaf([](T* score, const T* vote) { *score += *vote; });
    } else {
      for_each_leaf([&](T* __restrict score, const T* vote) {
        for (int64_t i = 0; i < width; ++i) score[i] += vote[i];
      });
    }
  }

  const Walk sizes_;
  const Stop& stop_;
  T* scores_;
  const uint32_t* keys_;
  Nodes nodes_;
  const Tree* trees_;
  const T* votes_;
};

constexpr uint32_t kKeyArguments = 9, kTensorsOfWalk = 5;
constexpr uint32_t kWalkArguments = kTensorsOfWalk + sizeof(Walk) / sizeof(Slot);

template <typename T>
int32_t count_votes(const Slot* slots, int64_t begin, int64_t end, const void*, const Stop& stop) {
  Walk sizes;
  std::memcpy(&sizes, slots + kTensorsOfWalk, sizeof(sizes));
  Voting<T>(slots, sizes, stop).run(begin, end);
  return 0;
}

}  // namespace
}  // namespace forest_family

std::vector<LibraryKernel> forest_kernels() {
  using namespace forest_family;
  return {{kKeysOfF32, kKeyArguments, make_keys<float>},
          {kKeysOfF64, kKeyArguments, make_keys<double>},
          {kVotesOfF32, kWalkArguments, count_votes<float>},
          {kVotesOfF64, kWalkArguments, count_votes<double>}};
}

}  // namespace pliant::library
