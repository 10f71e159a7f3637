#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "ops/matrix/families.h"
#include "ops/matrix/shares.h"
#include "ops/matrix/strip.h"

namespace pliant::matrix {
namespace {

constexpr uint32_t kArgumentCount = 10;
using ProductBatches = Batches<4>;

constexpr int64_t kFloat = sizeof(float);
constexpr int64_t kCacheLine = 64;
constexpr int64_t kFirstLevelElements = (32 << 10) / kFloat;

// With this much of k, a tile's rows of `a` stay in the first-level cache while panels stream past them.
constexpr int64_t kBlockDepth = 768;
// With this many rows, a block of `a` stays in the last-level cache while it meets every block of panels.
constexpr int64_t kBlockRows = 128 * kMaxTileRows;

// The elements in a block of panels, which stays in the second-level cache while rows pass it.
int64_t block_elements() {
  static const int64_t cache_bytes = std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 256 << 10, 2 << 20);
  return cache_bytes / 2 / kFloat;
}

struct Span {
  int64_t size() const { return end - begin; }

  int64_t begin;
  int64_t end;
};

struct Product {
  explicit Product(const Slot* arguments)
      : operands{.c = static_cast<float*>(arguments[0].address),
                 .a = static_cast<const float*>(arguments[1].address),
                 .packed = static_cast<const float*>(arguments[2].address),
                 .addend = static_cast<const float*>(arguments[3].address),
                 .c_row_stride = arguments[7].integer,
                 .a_row_stride = arguments[8].integer,
                 .addend_row_stride = arguments[9].integer,
                 .panel_stride = arguments[6].integer * kPanelWidth,
                 .k = arguments[6].integer},
        m(arguments[4].integer),
        n(arguments[5].integer) {}

  bool empty() const { return m <= 0 || n <= 0; }
  int64_t panels() const { return ceil_div(n, kPanelWidth); }

  // Threads that take panels each keep their own weights in cache, so rows are shared out only where they divide
  // more evenly, or outweigh the panels.
  bool splits_by_panel() const { return panels() * kMaxTileRows >= m || (n >= m && panels() >= 16); }
  int64_t units() const { return splits_by_panel() ? panels() : m; }

  Strip operands;
  int64_t m;
  int64_t n;
};

uintptr_t address_of(const float* base, int64_t offset) { return reinterpret_cast<uintptr_t>(base) + offset * kFloat; }

void skip_rows(Strip& strip, int64_t rows) {
  strip.c += rows * strip.c_row_stride;
  strip.a += rows * strip.a_row_stride;
  if (strip.addend != nullptr) strip.addend += rows * strip.addend_row_stride;
}

[[gnu::noinline]] void multiply_portable(Strip strip, int64_t rows, Span columns) {
  for (int64_t row = 0; row < rows; ++row, skip_rows(strip, 1)) {
    for (int64_t column = columns.begin; column < columns.end; column += kPanelWidth) {
      const int64_t width = std::min(kPanelWidth, columns.end - column);
      const float* panel = strip.packed + column / kPanelWidth * strip.panel_stride;
      float sums[kPanelWidth] = {};
      if (strip.addend != nullptr) std::copy_n(strip.addend + column, width, sums);
      for (int64_t k = 0; k < strip.k; ++k) {
        for (int64_t j = 0; j < width; ++j) sums[j] = std::fma(strip.a[k], panel[k * kPanelWidth + j], sums[j]);
      }
      std::copy_n(sums, width, strip.c + column);
    }
  }
}

// Up to kMaxTileRows rows.
void multiply_strip(Isa isa, const Strip& strip, int64_t rows, Span columns) {
  const auto run_tiles = [&](int64_t width, int64_t end) {
    if (columns.begin < end) StripCache::get(isa, rows, width, strip.lookahead != nullptr)(&strip, columns.begin, end);
    columns.begin = end;
  };
  const int64_t width = tile_panels(isa, rows) * kPanelWidth;
  if (columns.size() > width) {
    const int64_t rest = columns.size() % width;
    // A narrow last tile would wait on its few sums, so it and its neighbour share their columns evenly.
    const bool share = rest > 0 && rest + kPanelWidth <= width / 2;
    run_tiles(width, columns.end - rest - (share ? width : 0));
    if (share) {
      const int64_t half = ceil_div(columns.size(), 2 * kPanelWidth) * kPanelWidth;
      run_tiles(half, columns.begin + half);
    }
  }
  run_tiles(columns.size(), columns.end);
}

// Weights that outgrow a cache miss it every time when they are always read in one direction. So when a thread meets
// the same ones again, as in a recurrent loop, it starts at the end that it read last.
[[gnu::noinline]] void multiply_strip_to_and_fro(Isa isa, const Strip& strip, int64_t rows, Span columns) {
  thread_local const float* last_read_forwards = nullptr;
  const bool backwards = last_read_forwards == strip.packed;
  last_read_forwards = backwards ? nullptr : strip.packed;
  if (!backwards) return multiply_strip(isa, strip, rows, columns);

  const int64_t tile = tile_panels(isa, rows) * kPanelWidth;
  const int64_t piece = ceil_div(kFirstLevelElements / 2, tile * strip.k) * tile;
  for (int64_t n = std::max<int64_t>(columns.size() / piece - 1, 0); n >= 0; --n) {
    const int64_t start = columns.begin + n * piece;
    multiply_strip(isa, strip, rows, {start, columns.end});
    columns.end = start;
  }
}

// Each strip prefetches for what comes next. Where a strip is few tiles, that is the rows of the next strip; otherwise
// it is a slice of the next block's panels, which are `next_block` elements after these (0 if there is none).
void multiply_block(Isa isa, Strip strip, int64_t rows, Span columns, int64_t next_block) {
  const int64_t width = columns.size();
  const bool fetch_rows = rows > 2 * width && strip.a_row_stride > 0 && strip.a_row_stride < 2 * strip.k;
  Lookahead ahead;
  if (fetch_rows || next_block != 0) strip.lookahead = &ahead;
  if (fetch_rows) {
    const int64_t tiles = ceil_div(width, tile_panels(isa, kMaxTileRows) * kPanelWidth);
    ahead.column_bytes = kMaxTileRows * strip.a_row_stride * kFloat / width;
    ahead.step_bytes = std::min(kCacheLine, ceil_div(kMaxTileRows * kUnroll * kFloat, tiles));
    ahead.address = address_of(strip.a, kMaxTileRows * strip.a_row_stride) - columns.begin * ahead.column_bytes;
  } else {
    ahead.column_bytes = strip.panel_stride / kPanelWidth * kFloat;
    ahead.step_bytes = std::min(kCacheLine, ceil_div(kUnroll * kPanelWidth * kFloat * kMaxTileRows, rows));
    ahead.address = address_of(strip.packed, next_block);
  }
  while (rows > 0) {
    // The last two strips share their rows evenly, so that neither has too few sums to keep the processor busy.
    const int64_t height = rows <= kMaxTileRows ? rows : std::min(kMaxTileRows, (rows + 1) / 2);
    multiply_strip(isa, strip, height, columns);
    skip_rows(strip, height);
    rows -= height;
    ahead.address += fetch_rows ? height * strip.a_row_stride * kFloat : strip.k / kUnroll * ahead.step_bytes;
  }
}

// The size of the fewest even blocks of about `limit` or less that cover `size`, as a multiple of `unit`.
int64_t even_block(int64_t size, int64_t limit, int64_t unit) {
  return size <= limit ? size : ceil_div(ceil_div(size, ceil_div(size, limit)), unit) * unit;
}

// Each later block of k starts from the sums that the one before it stored, which keeps every output's order.
[[gnu::noinline]] void multiply_in_blocks(Isa isa, const Strip& whole, int64_t rows, Span columns) {
  const int64_t depth = std::max<int64_t>(even_block(whole.k, kBlockDepth, kPanelWidth), 1);
  const int64_t height = even_block(rows, kBlockRows, kMaxTileRows);
  const int64_t width =
      even_block(columns.size(), block_elements() / depth, tile_panels(isa, kMaxTileRows) * kPanelWidth);
  for (int64_t row = 0; row < rows; row += height) {
    for (int64_t column = columns.begin; column < columns.end; column += width) {
      Strip block = whole;
      skip_rows(block, row);
      for (int64_t remaining = whole.k;;) {
        block.k = std::min(depth, remaining);
        const Span block_columns = {column, std::min(column + width, columns.end)};
        const int64_t next_column = block_columns.end < columns.end ? block_columns.end : columns.begin;
        const int64_t next_block =
            remaining > depth ? depth * kPanelWidth : (next_column - column) * whole.k - (block.packed - whole.packed);
        multiply_block(isa, block, std::min(height, rows - row), block_columns, next_block);
        remaining -= depth;
        if (remaining <= 0) break;
        block.a += depth;
        block.packed += depth * kPanelWidth;
        block.addend = block.c;
        block.addend_row_stride = block.c_row_stride;
      }
    }
  }
}

void multiply(Isa isa, const Strip& strip, int64_t rows, Span columns) {
  if (isa == Isa::portable) return multiply_portable(strip, rows, columns);
  if (rows > kMaxTileRows) return multiply_in_blocks(isa, strip, rows, columns);
  if (columns.size() * strip.k <= kFirstLevelElements) return multiply_strip(isa, strip, rows, columns);
  multiply_strip_to_and_fro(isa, strip, rows, columns);
}

[[gnu::noinline]] void multiply_units(Isa isa, Product& product, int64_t first, int64_t last) {
  if (first == last) return;
  if (product.splits_by_panel()) {
    return multiply(isa, product.operands, product.m, {first * kPanelWidth, std::min(last * kPanelWidth, product.n)});
  }
  skip_rows(product.operands, first);
  multiply(isa, product.operands, last - first, {0, product.n});
}

int32_t matmul(const Slot* arguments, int64_t begin, int64_t end, const void* state) {
  const Isa isa = *static_cast<const Isa*>(state);
  Product product(arguments);
  if (product.empty()) return 0;
  if (end - begin == kShares) {
    multiply(isa, product.operands, product.m, {0, product.n});
  } else {
    multiply_units(isa, product, first_unit(begin, product.units()), first_unit(end, product.units()));
  }
  return 0;
}

int32_t batched_matmul(const Slot* arguments, int64_t begin, int64_t end, const void* state) {
  const Product whole(arguments);
  if (whole.empty()) return 0;
  const ProductBatches batches(arguments + kArgumentCount);
  batches.for_each(whole.units(), begin, end, [&](const int64_t* offsets, int64_t first, int64_t last) {
    Product product = whole;
    product.operands.c += offsets[0];
    product.operands.a += offsets[1];
    product.operands.packed += offsets[2];
    if (product.operands.addend != nullptr) product.operands.addend += offsets[3];
    multiply_units(*static_cast<const Isa*>(state), product, first, last);
  });
  return 0;
}

}  // namespace

std::vector<LibraryKernel> matmul_kernels() {
  return {{kMatmul, kArgumentCount, matmul},
          {kBatchedMatmul, kArgumentCount + ProductBatches::kArgumentCount, batched_matmul}};
}

}  // namespace pliant::matrix
