#include "ops/matrix/blocks.h"
#include "ops/matrix/families.h"
#include "vm/core/arithmetic.h"
#include "vm/core/tensor.h"
#include "vm/run/kernel_host.h"

namespace pliant::matrix {
namespace {

// A block takes this part of the cache, and leaves the rest to the weights and to what is computed from it.
constexpr int64_t kCacheParts = 4;
// Each block reads all the weights again, which fewer rows for each thread would not repay.
constexpr int64_t kLeastRowsForThread = 16 * kMaxTileRows;
// Matrices are taken one at a time only if each fills this part of the cache, and so is enough work for the threads.
constexpr int64_t kLeastCacheParts = 32;

int32_t choose_blocks(const Slot* arguments, int64_t, int64_t, const void*, const Stop&) {
  int64_t* const sizes = static_cast<int64_t*>(arguments[0].address);
  int64_t* const counts = sizes + kBlockAxes;
  // This may run before the checks that refuse a negative size.
  const auto length = [&](int64_t axis) { return std::clamp<int64_t>(arguments[1 + axis].integer, 0, kMaxElements); };
  const int64_t threads = KernelHost::thread_count(), cache = 2 * block_elements() * threads;
  const int64_t rows = length(kBlockAxes - 1), columns = std::max<int64_t>(length(kBlockAxes), 1);
  const bool all_fits = saturating::mul(saturating::mul(length(0), length(1)), saturating::mul(rows, columns)) <= cache;

  const int64_t most_rows = std::max(cache / kCacheParts / columns, kLeastRowsForThread * threads);
  counts[kBlockAxes - 1] = all_fits || rows <= most_rows ? 1 : ceil_div(rows, most_rows);
  sizes[kBlockAxes - 1] = ceil_div(rows, counts[kBlockAxes - 1]);
  bool is_whole = counts[kBlockAxes - 1] == 1;
  int64_t elements = saturating::mul(rows, columns);
  for (int64_t axis = kBlockAxes - 2; axis >= 0; --axis) {
    const bool is_little = elements <= cache / kLeastCacheParts;
    elements = saturating::mul(elements, length(axis));
    is_whole &= all_fits || is_little || elements <= cache / kCacheParts;
    sizes[axis] = is_whole ? length(axis) : 1;
    counts[axis] = is_whole ? 1 : length(axis);
  }
  return 0;
}

}  // namespace

std::vector<LibraryKernel> block_kernels() { return {{kChooseBlocks, 2 + kBlockAxes, choose_blocks}}; }

}  // namespace pliant::matrix
