// The matmul of f32 rows by weights that stay narrow in memory.
#include <array>
#include <cstring>

#include "ops/matrix/blocks.h"
#include "ops/matrix/families.h"
#include "ops/matrix/narrow_weights.h"
#include "ops/matrix/shared_rows.h"

namespace pliant::matrix {
namespace {

constexpr uint32_t kNarrowArgumentCount = 14;
// With more rows than these, turning each weight into a float once, in memory, beats doing so for each strip of rows.
constexpr int64_t kMostRowsOverCodes = 6;
constexpr int64_t kFewestPrefetchedBytes = 128 << 10;
constexpr int64_t kExpandedDepth = kLongestBlock;  // An expanded tile stays in the first-level cache.

class NarrowMatmul {
 public:
  NarrowMatmul(const Backends& backends, const Slot* arguments, const Stop& stop)
      : weights_(backends.narrow, arguments[2].address, arguments[6].integer, arguments + 10,
                 arguments[13].integer != 0),
        backends_(backends),
        stop_(stop),
        c_(static_cast<float*>(arguments[0].address)),
        a_(static_cast<const float*>(arguments[1].address)),
        addend_(static_cast<const float*>(arguments[3].address)),
        m_(arguments[4].integer),
        n_(arguments[5].integer),
        k_(arguments[6].integer),
        c_stride_(arguments[7].integer),
        a_stride_(arguments[8].integer),
        addend_stride_(arguments[9].integer),
        rounds_rows_(arguments[13].integer != 0) {}

  void run(int64_t begin, int64_t end) {
    if (m_ <= 0 || n_ <= 0) return;
    Span rows{0, m_}, columns{0, n_};
    take_shares({begin, end}, k_, rows, columns);
    const int64_t row_words = std::max<int64_t>(rounds_rows_ ? k_ / 4 : k_, 1);
    const int64_t height =
        rows.size() <= kMaxTileRows
            ? kMaxTileRows
            : even_block(rows.size(), std::max(block_elements() / row_words, kMaxTileRows), kMaxTileRows);
    for (int64_t row = rows.begin; row < rows.end && columns.size() > 0; row += height)
      multiply_rows({row, std::min(row + height, rows.end)}, columns);
  }

 private:
  struct Rows {
    const std::byte* first;
    int64_t stride;  // In words.
  };

  void multiply_rows(Span rows, Span columns) {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      float* sums = c_ + row * c_stride_ + columns.begin;
      addend_ != nullptr ? std::memmove(sums, addend_ + row * addend_stride_ + columns.begin, kFloat * columns.size())
                         : std::memset(sums, 0, kFloat * columns.size());
    }
    if (k_ == 0) return;
    const bool is_short = format_.type == WeightType::int4 && format_.block <= kShortNibbleBlock;
    if (rounds_rows_)
      return multiply_tiles(is_short ? NarrowJob::multiply_short_nibbles : NarrowJob::multiply_bytes, rounded(rows),
                            rows, columns);
    if (rows.size() > (format_.is_half() ? backends_.narrow.most_rows_over_halves : kMostRowsOverCodes))
      return multiply_expanded(rows, columns);
    multiply_tiles(NarrowJob::multiply, in_whole_blocks(rows), rows, columns);
  }

  Rows in_whole_blocks(Span rows) const {
    if (format_.is_half() || k_ % format_.block == 0)
      return {reinterpret_cast<const std::byte*>(a_ + rows.begin * a_stride_), a_stride_};
    const int64_t length = format_.blocks(k_) * format_.block;
    std::byte* copies = scratch_space<Scratch::narrow_copies>(rows.size() * length * kFloat);
    for (int64_t row = 0; row < rows.size(); ++row) {
      std::byte* copy = copies + row * length * kFloat;
      std::memcpy(copy, a_ + (rows.begin + row) * a_stride_, k_ * kFloat);
      std::memset(copy + k_ * kFloat, 0, (length - k_) * kFloat);
    }
    return {copies, length};
  }

  Rows rounded(Span rows) const {
    const int64_t block_bytes = sizeof(ByteBlockHead) + format_.block, row_bytes = format_.blocks(k_) * block_bytes;
    std::byte* const first = scratch_space<Scratch::narrow_copies>(rows.size() * row_bytes);
    std::byte* to = first;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const float* from = a_ + row * a_stride_;
      int64_t left = k_;
      for (; left >= format_.block; left -= format_.block, from += format_.block, to += block_bytes)
        backends_.narrow.round_block(from, format_.block, to);
      if (left == 0) continue;
      std::array<float, kLongestByteBlock> last;
      std::fill_n(std::copy_n(from, left, last.begin()), format_.block - left, 0.0F);
      backends_.narrow.round_block(last.data(), format_.block, to);
      to += block_bytes;
    }
    return {first, row_bytes / kFloat};
  }

  int64_t step_bytes(int64_t panels) const { return panels * (format_.is_half() ? kWordRowBytes / 2 : kWordRowBytes); }

  // Each tile meets every strip of rows, and meanwhile they fetch the next tile between them. As with f32 weights, a
  // thread that meets the same ones again starts at the end that it read last, which may still be in its cache.
  void multiply_tiles(NarrowJob job, Rows a, Span rows, Span columns) {
    const int64_t strips = ceil_div(rows.size(), backends_.narrow.most_rows);
    const int64_t tallest = ceil_div(rows.size(), strips);
    const int64_t panels = backends_.narrow.panels_by_rows[tallest - 1], width = panels * kPanelWidth;
    const void*& last_read_forwards = thread_state().last_read_forwards;
    const bool backwards = last_read_forwards == weights_.panel(0);
    last_read_forwards = backwards ? nullptr : weights_.panel(0);

    weights_.select(0, {0, k_});
    tile_.a_stride = a.stride;
    // Small weights are mostly in cache already.
    const bool is_small = ceil_div(n_, kPanelWidth) * tile_.panel_bytes < kFewestPrefetchedBytes;
    tile_.ahead_step = is_small && strips == 1 ? 0 : step_bytes(panels) / strips;
    const int64_t tile_bytes = panels * tile_.panel_bytes, share = tile_bytes / strips;
    const int64_t tiles = ceil_div(columns.size(), width);
    const NarrowKind usual = weights_.kind_of(job, tallest, std::min(width, columns.size()));
    const NarrowFunction function = backends_.narrow.tile(usual);
    for (int64_t i = 0; i < tiles; ++i) {
      stop_.check();
      const int64_t column = columns.begin + (backwards ? tiles - 1 - i : i) * width;
      tile_.packed = weights_.panel(column);
      tile_.ahead = reinterpret_cast<uintptr_t>(tile_.packed) + (backwards ? -tile_bytes : tile_bytes);
      for (int64_t row = 0; row < rows.size(); row += tallest, tile_.ahead += share) {
        tile_.a = a.first + row * a.stride * kFloat;
        tile_.c = c_ + (rows.begin + row) * c_stride_ + column;
        tile_.c_stride = c_stride_;
        if (row + tallest <= rows.size() && column + width <= columns.end) {
          function(&tile_, usual);
        } else {
          multiply_edge(job, std::min(tallest, rows.size() - row), std::min(width, columns.end - column));
        }
      }
    }
  }

  // A tile writes whole panels, so one that ends within a panel works on a copy.
  void multiply_edge(NarrowJob job, int64_t rows, int64_t columns) {
    const NarrowKind kind = weights_.kind_of(job, rows, columns);
    const NarrowFunction function = backends_.narrow.tile(kind);
    if (columns % kPanelWidth == 0) return function(&tile_, kind);
    float* const c = tile_.c;
    std::array<float, kMaxTileRows * kNarrowColumns> copy{};
    for (int64_t row = 0; row < rows; ++row) std::copy_n(c + row * c_stride_, columns, &copy[row * kNarrowColumns]);
    tile_.c = copy.data();
    tile_.c_stride = kNarrowColumns;
    function(&tile_, kind);
    for (int64_t row = 0; row < rows; ++row) std::copy_n(&copy[row * kNarrowColumns], columns, c + row * c_stride_);
    tile_.c = nullptr;
  }

  [[gnu::noinline]] void multiply_expanded(Span rows, Span columns) {
    alignas(kCacheLine) std::array<float, kExpandedDepth * kNarrowColumns> expanded;
    constexpr int64_t kPanelStride = kExpandedDepth * kPanelWidth;
    const int64_t depth = kExpandedDepth / weights_.granule() * weights_.granule();
    const int64_t strips = ceil_div(rows.size(), kMaxTileRows), parts = ceil_div(k_, depth);
    for (int64_t column = columns.begin; column < columns.end; column += kNarrowColumns) {
      const int64_t width = std::min(kNarrowColumns, columns.end - column);
      // While the strips multiply, they fetch the next tile's weights.
      const int64_t tile_bytes = kNarrowPanels * tile_.panel_bytes, share = ceil_div(tile_bytes, strips * parts);
      const int64_t calls = ceil_div(width, backends_.floats.tile_panels(kMaxTileRows) * kPanelWidth);
      Lookahead ahead{.at = Lookahead::At::rows,
                      .address = reinterpret_cast<uintptr_t>(weights_.panel(column)) + tile_bytes,
                      .column_bytes = share / kNarrowColumns,
                      .step_bytes = std::min(kCacheLine, ceil_div(share * kUnroll, depth * calls))};
      for (int64_t start = 0; start < k_; start += depth) {
        stop_.check();
        weights_.expand({column, column + width}, {start, std::min(start + depth, k_)}, expanded.data(), kPanelStride);
        for (int64_t row = rows.begin; row < rows.end; ahead.address += share) {
          const int64_t height = strip_height(rows.end - row);
          float* sums = c_ + row * c_stride_ + column;
          const Strip strip{
              sums,         a_ + row * a_stride_ + start, expanded.data(), sums, c_stride_, a_stride_, c_stride_,
              kPanelStride, std::min(depth, k_ - start),  &ahead};
          multiply_strip(backends_.floats, strip, height, {0, width});
          row += height;
        }
      }
    }
  }

  NarrowWeights weights_;
  NarrowTile& tile_ = weights_.tile;
  const NarrowFormat& format_ = weights_.format;
  const Backends& backends_;
  const Stop& stop_;
  float* c_;
  const float* a_;
  const float* addend_;
  int64_t m_, n_, k_;
  int64_t c_stride_, a_stride_, addend_stride_;
  bool rounds_rows_;
};

}  // namespace

int32_t narrow_matmul(const Slot* arguments, int64_t begin, int64_t end, const void* state, const Stop& stop) {
  NarrowMatmul(*static_cast<const Backends*>(state), arguments, stop).run(begin, end);
  return 0;
}

std::vector<LibraryKernel> narrow_matmul_kernels() {
  return {{.name = kNarrowMatmul,
           .argument_count = kNarrowArgumentCount,
           .function = narrow_matmul,
           .state_for = all_backends_for,
           .sharing = &kSharedNarrowMatmul}};
}

}  // namespace pliant::matrix
