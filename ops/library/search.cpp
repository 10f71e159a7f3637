// Sorting and searching. The compiler turns every element type into i64 keys of the same order.
#include <algorithm>
#include <cstring>
#include <numeric>
#include <ranges>
#include <span>

#include "ops/library/families.h"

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

std::vector<int64_t> counting(int64_t count) {
  std::vector<int64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

// indices[rank, count], of the `count` true elements.
void nonzero(int64_t* indices, const uint8_t* mask, const int64_t* shape, int64_t rank, int64_t count) {
  int64_t* last = indices + (rank - 1) * count;
  for (int64_t position = 0, found = 0; found < count; ++position) {
    last[found] = position;
    found += mask[position] != 0;
  }
  for (int64_t axis = rank - 1; axis > 0; --axis) {
    for (int64_t* index = indices + axis * count; index < indices + (axis + 1) * count; ++index) {
      index[-count] = *index / shape[axis];
      *index %= shape[axis];
    }
  }
}

// indices[rows, k], of the smallest keys in each row, in order. Of equal keys the earlier comes first.
void smallest(int64_t* indices, const int64_t* keys, int64_t rows, int64_t width, int64_t k) {
  constexpr int64_t kHeapPaysBelowOneIn = 16;
  std::vector<std::pair<int64_t, int64_t>> entries(k > 0 && rows > 0 ? width : 0);
  for (int64_t row = 0; row < rows && k > 0; ++row) {
    for (int64_t i = 0; i < width; ++i) entries[i] = {keys[row * width + i], i};
    if (k * kHeapPaysBelowOneIn < width) {
      std::ranges::partial_sort(entries, entries.begin() + k);
    } else {
      std::ranges::nth_element(entries, entries.begin() + k - 1);
      std::sort(entries.begin(), entries.begin() + k);
    }
    for (int64_t i = 0; i < k; ++i) indices[row * k + i] = entries[i].second;
  }
}

// Groups equal rows. `firsts` and `sizes` have room for one group for each row.
void unique(int64_t* group_count, int64_t* firsts, int64_t* group_of, int64_t* sizes, const int64_t* keys,
            int64_t count, int64_t width, int64_t is_sorted) {
  const Rows row{keys, width};
  std::vector<int64_t> order = counting(count);
  std::ranges::stable_sort(order, kComesBefore, row);
  std::vector<std::span<const int64_t>> groups;
  for (int64_t begin = 0, end = 0; begin < count; begin = end) {
    while (end < count && std::ranges::equal(row(order[begin]), row(order[end]))) ++end;
    groups.emplace_back(&order[begin], end - begin);
  }
  if (!is_sorted) std::ranges::sort(groups, {}, [](std::span<const int64_t> members) { return members[0]; });
  *group_count = std::ssize(groups);
  for (int64_t group = 0; group < *group_count; ++group) {
    firsts[group] = groups[group][0];
    sizes[group] = std::ssize(groups[group]);
    for (const int64_t member : groups[group]) group_of[member] = group;
  }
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
  return {kernel<nonzero>("nonzero"), kernel<smallest>("smallest"), kernel<unique>("unique"),
          kernel<find_rows>("find_rows")};
}

}  // namespace pliant::library
