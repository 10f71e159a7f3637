// The schedule of a loop that compiler/passes/waves/ has rewritten.
#include <algorithm>
#include <numeric>
#include <utility>

#include "ops/library/families.h"

namespace pliant::library {
namespace {

// Each trip has `width` accesses: rows that it reads, rows that it writes, and then flags. A negative row is none.
// A wave has up to `longest` trips with equal flags, and comes after those that wrote its rows, or read those that it
// writes. Wave i is order[starts[i]] up to order[starts[i + 1]]. `scratch` has room for trips + 2 * slots numbers.
void order_in_waves(int64_t* wave_count, int64_t* order, int64_t* starts, int64_t* scratch, const int64_t* accesses,
                    int64_t trips, int64_t reads, int64_t writes, int64_t width, int64_t slots, int64_t longest) {
  // A trip's key is its level, and then its flags. For each slot, these are the levels that last wrote and used it.
  int64_t *keys = scratch, *written = keys + trips, *used = written + slots;
  std::fill_n(written, 2 * slots, 0);
  for (int64_t trip = 0; trip < trips; ++trip, accesses += width) {
    const auto slot_of = [&](int64_t i) { return accesses[i] < slots ? accesses[i] : accesses[i] % slots; };
    int64_t level = 1;
    for (int64_t i = 0; i < reads + writes; ++i)
      if (accesses[i] >= 0) level = std::max(level, (i < reads ? written : used)[slot_of(i)] + 1);
    for (int64_t i = 0; i < reads + writes; ++i) {
      if (accesses[i] < 0) continue;
      used[slot_of(i)] = std::max(used[slot_of(i)], level);
      if (i >= reads) written[slot_of(i)] = level;
    }
    keys[trip] = level;
    for (int64_t i = reads + writes; i < width; ++i) keys[trip] = 2 * keys[trip] + (accesses[i] >= 0);
  }

  std::iota(order, order + trips, 0);
  std::sort(order, order + trips, [&](int64_t a, int64_t b) { return std::pair(keys[a], a) < std::pair(keys[b], b); });
  int64_t count = 0;
  for (int64_t i = 0; i < trips; ++i)
    if (i == 0 || keys[order[i]] != keys[order[i - 1]] || i - starts[count - 1] == longest) starts[count++] = i;
  starts[count] = trips;
  *wave_count = count;
}

}  // namespace

std::vector<LibraryKernel> wave_kernels() { return {kernel<order_in_waves>("order_in_waves")}; }

}  // namespace pliant::library
