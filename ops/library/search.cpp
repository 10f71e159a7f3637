// Sorting and searching, by i64 keys that have the order of the elements.
#include <algorithm>
#include <cstring>
#include <limits>
#include <numeric>
#include <optional>
#include <ranges>
#include <span>

#include "ops/library/families.h"
#include "vm/core/arithmetic.h"
#include "vm/core/error.h"
#include "vm/run/kernel_host.h"

namespace pliant::library {
namespace {

struct Rows {
  const int64_t* keys;
  int64_t width;

  std::span<const int64_t> operator()(int64_t row) const { return {keys + row * width, static_cast<size_t>(width)}; }
};

constexpr auto kComesBefore = [](std::span<const int64_t> a, std::span<const int64_t> b) {
  return std::ranges::lexicographical_compare(a, b);
};

// Calls `visit` with a function from an element's position to its key. Floats are ordered by their bits, with NaN last.
template <typename Visit>
void with_keys(const void* elements, int64_t dtype, const Visit& visit) {
  const auto integers = [&]<typename T>(T, int64_t flipped = 0) {
    visit([=](int64_t at) { return static_cast<int64_t>(static_cast<const T*>(elements)[at]) ^ flipped; });
  };
  const auto floats = [&]<typename Bits>(Bits infinity) {
    visit([=](int64_t at) {
      Bits bits = 0;
      std::memcpy(&bits, static_cast<const Bits*>(elements) + at, sizeof(Bits));
      const int64_t magnitude = bits & std::numeric_limits<Bits>::max();
      return magnitude > infinity ? saturating::kMax : (bits < 0 ? -magnitude : magnitude);
    });
  };
  switch (static_cast<DType>(dtype)) {
    case DType::boolean:
      return visit([=](int64_t at) { return int64_t{static_cast<const uint8_t*>(elements)[at] != 0}; });
    case DType::u8: return integers(uint8_t{});
    case DType::i8: return integers(int8_t{});
    case DType::u16: return integers(uint16_t{});
    case DType::i16: return integers(int16_t{});
    case DType::u32: return integers(uint32_t{});
    case DType::i32: return integers(int32_t{});
    case DType::u64: return integers(uint64_t{}, saturating::kMin);
    case DType::i64: return integers(int64_t{});
    case DType::f16: return floats(int16_t{0x7C00});
    case DType::bf16: return floats(int16_t{0x7F80});
    case DType::f32: return floats(int32_t{0x7F800000});
    case DType::f64: return floats(int64_t{0x7FF0000000000000});
    default: throw Error(ErrorCode::run, "elements of the type numbered {} have no order", dtype);
  }
}

// indices[rank, count], of the `count` elements that are not 0.
void find_nonzero(int64_t* indices, const void* elements, const int64_t* shape, int64_t dtype, int64_t rank,
                  int64_t count) {
  int64_t* last = indices + (rank - 1) * count;
  const int64_t zero = static_cast<DType>(dtype) == DType::u64 ? saturating::kMin : 0;
  with_keys(elements, dtype, [&](const auto& key) {
    for (int64_t position = 0, found = 0; found < count; ++position) {
      last[found] = position;
      found += key(position) != zero;
    }
  });
  for (int64_t axis = rank - 1; axis > 0; --axis) {
    for (int64_t* index = indices + axis * count; index < indices + (axis + 1) * count; ++index) {
      index[-count] = *index / shape[axis];
      *index %= shape[axis];
    }
  }
}

void nonzero(int64_t* indices, const uint8_t* mask, const int64_t* shape, int64_t rank, int64_t count) {
  find_nonzero(indices, mask, shape, static_cast<int64_t>(DType::boolean), rank, count);
}

// Keeps the k smallest of the keys that it is offered, in room for twice as many. Of equal keys the earlier wins.
class Smallest {
 public:
  Smallest(int64_t k, int64_t offers) : k_(k), room_(std::min(offers, std::max(2 * k, kLeastRoom))) {
    KernelHost::require_scratch(room_, sizeof(Entry));
    entries_.reserve(room_);
  }

  void offer(int64_t key, int64_t index) {
    if (bound_ && key >= *bound_) return;
    if (std::ssize(entries_) == room_) drop_excess();
    entries_.emplace_back(key, index);
  }

  // Writes their indices in order, and starts anew.
  void take(int64_t* indices, int64_t stride) {
    drop_excess();
    std::ranges::sort(entries_);
    for (int64_t i = 0; i < k_; ++i) indices[i * stride] = entries_[i].second;
    entries_.clear();
    bound_.reset();
  }

 private:
  using Entry = std::pair<int64_t, int64_t>;
  static constexpr int64_t kLeastRoom = 32;

  void drop_excess() {
    std::ranges::nth_element(entries_, entries_.begin() + k_ - 1);
    entries_.resize(k_);
    bound_ = entries_.back().first;
  }

  int64_t k_, room_;
  std::vector<Entry> entries_;
  std::optional<int64_t> bound_;  // The largest key that was kept when the excess was last dropped.
};

// indices[outer, k, inner], of the first k of elements[outer, width, inner] in sorted order.
void top_k(int64_t* indices, const void* elements, int64_t dtype, int64_t outer, int64_t width, int64_t inner,
           int64_t k, int64_t is_descending) {
  if (outer == 0 || inner == 0 || k == 0) return;
  Smallest best(k, width);
  const int64_t flipped = is_descending ? -1 : 0;
  with_keys(elements, dtype, [&](const auto& key) {
    for (int64_t row = 0; row < outer; ++row) {
      for (int64_t column = 0; column < inner; ++column) {
        for (int64_t i = 0; i < width; ++i) best.offer(key((row * width + i) * inner + column) ^ flipped, i);
        best.take(indices + row * k * inner + column, inner);
      }
    }
  });
}

void smallest(int64_t* indices, const int64_t* keys, int64_t rows, int64_t width, int64_t k) {
  top_k(indices, keys, static_cast<int64_t>(DType::i64), rows, width, 1, k, 0);
}

// Groups equal rows. `firsts` and `sizes` have room for one group for each row.
void unique(int64_t* group_count, int64_t* firsts, int64_t* group_of, int64_t* sizes, const int64_t* keys,
            int64_t count, int64_t width, int64_t is_sorted) {
  const Rows row{keys, width};
  // The results are the scratch space: `sizes` holds the order of the rows, and `group_of` each row's first equal.
  const std::span order(sizes, count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](int64_t a, int64_t b) {
    if (width == 1) return std::pair(keys[a], a) < std::pair(keys[b], b);
    const auto [in_a, in_b] = std::ranges::mismatch(row(a), row(b));
    return in_a == row(a).end() ? a < b : *in_a < *in_b;
  });
  int64_t groups = 0;
  for (const int64_t member : order) {
    if (groups == 0 || !std::ranges::equal(row(firsts[groups - 1]), row(member))) firsts[groups++] = member;
    group_of[member] = firsts[groups - 1];
  }
  if (!is_sorted) std::sort(firsts, firsts + groups);

  int64_t* group_of_first = sizes;
  for (int64_t group = 0; group < groups; ++group) group_of_first[firsts[group]] = group;
  for (int64_t member = 0; member < count; ++member) group_of[member] = group_of_first[group_of[member]];
  std::fill_n(sizes, groups, 0);
  for (int64_t member = 0; member < count; ++member) ++sizes[group_of[member]];
  *group_count = groups;
}

// The position of each wanted row in the sorted table, or `table_size` if it is not there.
void find_rows(int64_t* positions, const int64_t* table, const int64_t* wanted, int64_t table_size, int64_t count,
               int64_t width) {
  const Rows entry{table, width}, query{wanted, width};
  const auto all = std::views::iota(int64_t{0}, table_size);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t at = std::ranges::lower_bound(all, query(i), kComesBefore, entry) - all.begin();
    positions[i] = at < table_size && std::ranges::equal(entry(at), query(i)) ? at : table_size;
  }
}

}  // namespace

std::vector<LibraryKernel> search_kernels() {
  return {kernel<find_nonzero>("find_nonzero"), kernel<top_k>("top_k"), kernel<unique>("unique"),
          kernel<find_rows>("find_rows"),
          // Executables that were saved before the first two existed call these.
          kernel<nonzero>("nonzero"), kernel<smallest>("smallest")};
}

}  // namespace pliant::library
