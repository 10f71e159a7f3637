#include <algorithm>
#include <array>
#include <tuple>

#include "ops/matrix/block_kernel.h"
#include "ops/matrix/families.h"
#include "ops/matrix/paired_bytes.h"
#include "ops/matrix/shared_rows.h"
#include "ops/matrix/shares.h"
#include "vm/run/thread_state.h"

namespace pliant::matrix {
namespace {

constexpr uint32_t kArgumentCount = 10;
constexpr int64_t kTermsInPart = 512;
using ProductBatches = Batches<4>;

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
  Split split() const { return {m, n, operands.k}; }

  Strip operands;
  int64_t m;
  int64_t n;
};

// Weights that outgrow a cache miss it every time when they are always read in one direction. So when a thread meets
// the same ones again, as in a recurrent loop, it starts at the end that it read last.
[[gnu::noinline]] void multiply_strip_to_and_fro(const Backend& backend, const Strip& strip, int64_t rows,
                                                 Span columns) {
  // The memory sets the pace here, and its prefetchers follow a few streams better than many.
  const int64_t panels = std::min<int64_t>(backend.tile_panels(rows), 4);
  const void*& last_read_forwards = thread_state().last_read_forwards;
  const bool backwards = last_read_forwards == strip.packed;
  last_read_forwards = backwards ? nullptr : strip.packed;
  if (!backwards) return multiply_strip(backend, strip, rows, columns, panels);

  const int64_t tile = panels * kPanelWidth;
  const int64_t piece = ceil_div(kFirstLevelElements / 2, tile * strip.k) * tile;
  for (int64_t n = std::max<int64_t>(columns.size() / piece - 1, 0); n >= 0; --n) {
    const int64_t start = columns.begin + n * piece;
    multiply_strip(backend, strip, rows, {start, columns.end}, panels);
    columns.end = start;
  }
}

// Each strip prefetches for what comes next. Where a strip is few tiles, that is the rows of the next strip; otherwise
// it is a slice of the next block's panels, which are `next_block` elements after these (0 if there is none).
void multiply_block(const Backend& backend, Strip strip, int64_t rows, Span columns, int64_t next_block,
                    Epilogue* epilogue = nullptr) {
  if (backend.paired != nullptr && rows >= kRowsWorthPairing)
    return multiply_paired_bytes(*backend.paired, strip, rows, columns);
  const int64_t width = columns.size();
  const bool fetch_rows = rows > 2 * width && strip.a_row_stride > 0 && strip.a_row_stride < 2 * strip.k;
  Lookahead ahead;
  if (fetch_rows || next_block != 0) strip.lookahead = &ahead;
  if (fetch_rows) {
    const int64_t tiles = ceil_div(width, backend.tile_panels(kMaxTileRows) * kPanelWidth);
    ahead.at = Lookahead::At::rows;
    ahead.column_bytes = kMaxTileRows * strip.a_row_stride * kFloat / width;
    ahead.step_bytes = std::min(kCacheLine, ceil_div(kMaxTileRows * kUnroll * kFloat, tiles));
    ahead.address = address_of(strip.a, kMaxTileRows * strip.a_row_stride) - columns.begin * ahead.column_bytes;
  } else {
    ahead = panels_ahead(strip, next_block, rows);
  }
  while (rows > 0) {
    const int64_t height = strip_height(rows);
    multiply_strip(backend, strip, height, columns);
    rows -= height;
    if (epilogue != nullptr) epilogue->add_strip(strip.c + columns.begin, height, width, rows == 0);
    skip_rows(strip, height);
    ahead.address += fetch_rows ? height * strip.a_row_stride * kFloat : strip.k / kUnroll * ahead.step_bytes;
  }
}

// Each later block of k starts from the sums that the one before it stored, which keeps every output's order.
[[gnu::noinline]] void multiply_in_blocks(const Backend& backend, const Strip& whole, int64_t rows, Span columns,
                                          Epilogue* epilogue, const Stop& stop) {
  const int64_t depth = std::max<int64_t>(even_block(whole.k, kBlockDepth, kPanelWidth), 1);
  const int64_t height = even_block(rows, kBlockRows, kMaxTileRows);
  const int64_t width = block_width(backend, height, columns.size(), depth);
  for (int64_t row = 0; row < rows; row += height) {
    for (int64_t column = columns.begin; column < columns.end; column += width) {
      Strip block = whole;
      skip_rows(block, row);
      for (int64_t remaining = whole.k;;) {
        stop.check();
        block.k = std::min(depth, remaining);
        const Span block_columns = {column, std::min(column + width, columns.end)};
        // After the last block come the columns that the next call is likely to take.
        const bool starts_over = block_columns.end == columns.end && row + height < rows;
        const int64_t next_column = starts_over ? columns.begin : block_columns.end;
        const int64_t next_block =
            remaining > depth ? depth * kPanelWidth : (next_column - column) * whole.k - (block.packed - whole.packed);
        multiply_block(backend, block, std::min(height, rows - row), block_columns, next_block,
                       remaining <= depth ? epilogue : nullptr);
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

// Each part of k is summed from zero, and then added to the result.
[[gnu::noinline]] void multiply_in_parts(const Backend& backend, const Strip& whole, int64_t rows, Span columns,
                                         const Stop& stop) {
  constexpr int64_t kRows = 8 * kMaxTileRows, kColumns = 2 * kMaxTilePanels * kPanelWidth;
  alignas(kCacheLine) std::array<float, kRows * kColumns> sums;
  const int64_t height = even_block(rows, kRows, kMaxTileRows);
  for (int64_t column = columns.begin; column < columns.end; column += kColumns) {
    const int64_t width = std::min(kColumns, columns.end - column);
    for (int64_t done = 0; done < whole.k; done += kTermsInPart) {
      for (int64_t row = 0; row < rows; row += height) {
        stop.check();
        Strip part = whole;
        skip_rows(part, row);
        float* totals = part.c += column;
        if (part.addend != nullptr) part.addend += column;
        part.a += done;
        part.packed += column / kPanelWidth * whole.panel_stride + done * kPanelWidth;
        part.k = std::min(kTermsInPart, whole.k - done);
        if (done > 0) std::tie(part.c, part.c_row_stride, part.addend) = std::tuple(sums.data(), kColumns, nullptr);
        const int64_t count = std::min(height, rows - row);
        const bool looks_ahead = rows > kMaxTileRows && row + height >= rows;
        multiply_block(backend, part, count, {0, width}, looks_ahead ? kTermsInPart * kPanelWidth : 0);
        for (int64_t i = 0; done > 0 && i < count; ++i, totals += whole.c_row_stride) {
#pragma omp simd
          for (int64_t j = 0; j < width; ++j) totals[j] += sums[i * kColumns + j];
        }
      }
    }
  }
}

void multiply(const Backend& backend, const Strip& strip, int64_t rows, Span columns, Epilogue* epilogue,
              const Stop& stop) {
  if (strip.k > kMostTermsInOrder && backend.terms == Terms::floats) {
    multiply_in_parts(backend, strip, rows, columns, stop);
  } else if (rows > kMaxTileRows) {
    return multiply_in_blocks(backend, strip, rows, columns, epilogue, stop);
  } else if (columns.size() * strip.k <= kFirstLevelElements) {
    multiply_strip(backend, strip, rows, columns);
  } else {
    multiply_strip_to_and_fro(backend, strip, rows, columns);
  }
  if (epilogue != nullptr) epilogue->add_strip(strip.c + columns.begin, rows, columns.size(), true);
}

[[gnu::noinline]] void multiply_units(const Backend& backend, Product& product, Span units, Epilogue* epilogue,
                                      const Stop& stop) {
  if (units.size() == 0) return;
  const Split split = product.split();
  const Span rows = split.rows(units);
  skip_rows(product.operands, rows.begin);
  multiply(backend, product.operands, rows.size(), split.columns(units), epilogue, stop);
}

[[gnu::always_inline]] inline void multiply_shares(const Backend& backend, Product& product, Span shares,
                                                   Epilogue* epilogue, const Stop& stop) {
  if (product.empty()) return;
  if (shares.size() == kShares) return multiply(backend, product.operands, product.m, {0, product.n}, epilogue, stop);
  multiply_units(backend, product, share_of(shares, product.split().units()), epilogue, stop);
}

int32_t matmul_then(const Slot* arguments, int64_t begin, int64_t end, const void* state, const Stop& stop) {
  Product product(arguments);
  Epilogue epilogue(arguments + kArgumentCount, product.operands.c, product.operands.c_row_stride, stop);
  multiply_shares(backend_of(state), product, {begin, end}, &epilogue, stop);
  return 0;
}

int32_t batched_matmul(const Slot* arguments, int64_t begin, int64_t end, const void* state, const Stop& stop) {
  const Product whole(arguments);
  if (whole.empty()) return 0;
  const ProductBatches batches(arguments + kArgumentCount);
  batches.for_each(whole.split().units(), begin, end, [&](const int64_t* offsets, int64_t first, int64_t last) {
    stop.check();
    Product product = whole;
    product.operands.c += offsets[0];
    product.operands.a += offsets[1];
    product.operands.packed += offsets[2];
    if (product.operands.addend != nullptr) product.operands.addend += offsets[3];
    multiply_units(backend_of(state), product, {first, last}, nullptr, stop);
  });
  return 0;
}

}  // namespace

int32_t matmul(const Slot* arguments, int64_t begin, int64_t end, const void* state, const Stop& stop) {
  Product product(arguments);
  multiply_shares(backend_of(state), product, {begin, end}, nullptr, stop);
  return 0;
}

std::vector<LibraryKernel> matmul_kernels() {
  return {{.name = kMatmul,
           .argument_count = kArgumentCount,
           .function = matmul,
           .state_for = backend_for,
           .sharing = &kSharedMatmul},
          {.name = kMatmulThen,
           .argument_count = kArgumentCount + kInnerKernelArguments,
           .function = matmul_then,
           .state_for = backend_for,
           .takes_kernel = true,
           .sharing = &kSharedMatmulThen},
          {kBatchedMatmul, kArgumentCount + ProductBatches::kArgumentCount, batched_matmul, backend_for},
          {.name = kByteMatmul,
           .argument_count = kArgumentCount,
           .function = matmul,
           .state_for = byte_backend_for,
           .sharing = &kSharedMatmul},
          {kBatchedByteMatmul, kArgumentCount + ProductBatches::kArgumentCount, batched_matmul, byte_backend_for}};
}

}  // namespace pliant::matrix
