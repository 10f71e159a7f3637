#pragma once

#include <algorithm>
#include <cstdint>

#include "ops/matrix/matrix_kernels.h"
#include "vm/program/kernel.h"

namespace pliant::matrix {

inline int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

// The first of `units` equal pieces of work that belongs to `share`. It rounds up, so that when there are fewer units
// than threads, the calling thread is not the idle one.
inline int64_t first_unit(int64_t share, int64_t units) {
  return units / kShares * share + ceil_div(units % kShares * share, kShares);
}

// The two batch axes of a call that has `kAddresses` addresses.
template <int kAddresses>
class Batches {
 public:
  static constexpr uint32_t kArgumentCount = 2 * (1 + kAddresses);

  explicit Batches(const Slot* arguments) : outer_(arguments), inner_(arguments + 1 + kAddresses) {}

  // With `units` to each batch, calls visit(offsets, first, last) for the units of every batch that the shares
  // [begin, end) reach. `offsets` has the batch's offset from each address.
  template <typename Visit>
  void for_each(int64_t units, int64_t begin, int64_t end, Visit visit) const {
    const int64_t inner_size = inner_[0].integer;
    if (outer_[0].integer <= 0 || inner_size <= 0 || units <= 0) return;
    const int64_t total = outer_[0].integer * inner_size * units;
    const int64_t first = first_unit(begin, total), last = first_unit(end, total);
    if (first == last) return;
    int64_t outer = first / units / inner_size, inner = first / units % inner_size;
    for (int64_t start = first - first % units; start < last; start += units) {
      int64_t offsets[kAddresses];
      for (int i = 0; i < kAddresses; ++i) offsets[i] = outer * outer_[1 + i].integer + inner * inner_[1 + i].integer;
      visit(offsets, std::max<int64_t>(first - start, 0), std::min(last - start, units));
      if (++inner == inner_size) inner = 0, ++outer;
    }
  }

 private:
  const Slot* outer_;
  const Slot* inner_;
};

}  // namespace pliant::matrix
