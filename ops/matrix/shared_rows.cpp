#include "ops/matrix/shared_rows.h"

#include <array>
#include <cstring>

#include "ops/matrix/block_kernel.h"
#include "ops/matrix/narrow_weights.h"
#include "vm/core/arithmetic.h"

namespace pliant::matrix {
namespace {

// A call with more rows than these spends little of its time waiting for weights.
constexpr int64_t kMostOwnRows = 8 * kMaxTileRows, kMostOwnRowsOverCachedWeights = 2 * kMaxTileRows;
// The rows and the sums are copies, in blocks that stay in the second-level cache beside the weights.
constexpr int64_t kSharedRows = 32 * kMaxTileRows, kSharedSums = 24 << 10, kLeastSharedColumns = 384;
constexpr int64_t kDeepestSharedRow = kUncountedScratch / 2 / kFloat / kMaxTileRows;

class SharedMatmul {
 public:
  SharedMatmul(const CallReader& reader, const SharedWeights& weights, Span columns, int64_t height, const Stop& stop)
      : reader_(reader),
        weights_(weights),
        stop_(stop),
        columns_(columns),
        height_(height),
        width_(even_block(columns.size(), std::max(kSharedSums / height, kLeastSharedColumns), 4 * kPanelWidth)),
        // Rows that are a multiple of 4 KiB apart would compete for the same few cache lines.
        sum_stride_(ceil_div(width_, kPanelWidth) * kPanelWidth | kPanelWidth) {
    share_scratch({{&rows_, height * weights.k}, {&sums_, height * sum_stride_}});
  }

  void add(const Slot* call, const OwnRows& own, Span rows) {
    while (rows.size() > 0) {
      const Span taken{rows.begin, std::min(rows.end, rows.begin + height_ - row_count_)};
      reader_.copy_rows(call, taken, rows_ + row_count_ * weights_.k);
      pieces_[piece_count_++] = {own, taken};
      row_count_ += taken.size();
      rows.begin = taken.end;
      if (row_count_ == height_) finish();
    }
  }

  void finish() {
    for (int64_t column = columns_.begin; column < columns_.end && row_count_ > 0; column += width_)
      multiply({column, std::min(column + width_, columns_.end)});
    piece_count_ = row_count_ = 0;
  }

 private:
  struct Piece {
    OwnRows own;
    Span rows;
  };

  void multiply(Span columns) {
    const std::span pieces(pieces_.data(), piece_count_);
    const float* bias = pieces[0].own.addend;
    const bool has_one_bias = std::ranges::all_of(pieces, [&](const Piece& piece) {
      return piece.own.addend == bias && (bias == nullptr || piece.own.addend_row_stride == 0 || piece.own.m == 1);
    });
    const size_t bytes = columns.size() * kFloat;
    float* sums = sums_;
    for (const auto& [own, rows] : has_one_bias ? pieces.first(0) : pieces)
      for (int64_t row = rows.begin; row < rows.end; ++row, sums += sum_stride_)
        std::memcpy(sums, own.addend + row * own.addend_row_stride + columns.begin, bytes);

    const float* addend = !has_one_bias ? sums_ : bias == nullptr ? nullptr : bias + columns.begin;
    multiply_copied_rows(rows_, weights_, columns,
                         {sums_, addend, row_count_, sum_stride_, has_one_bias ? 0 : sum_stride_, nullptr}, stop_);

    sums = sums_;
    for (const auto& [own, rows] : pieces) {
      for (int64_t row = rows.begin; row < rows.end; ++row, sums += sum_stride_)
        std::memcpy(own.c + row * own.c_row_stride + columns.begin, sums, bytes);
      if (own.epilogue != nullptr) Epilogue(own.epilogue, own.c, own.c_row_stride, stop_).finish(rows, columns);
    }
  }

  const CallReader& reader_;
  const SharedWeights& weights_;
  const Stop& stop_;
  const Span columns_;
  const int64_t height_, width_, sum_stride_;
  float *rows_ = nullptr, *sums_ = nullptr;
  std::array<Piece, kSharedRows> pieces_;
  int64_t piece_count_ = 0, row_count_ = 0;
};

// The arguments of kMatmul, with which the other matmuls begin too.
enum MatmulArgument : uint8_t { kC, kA, kPacked, kAddend, kM, kN, kK, kCStride, kAStride, kAddendStride, kRest };
enum class Rest : uint8_t { nothing, epilogue, format };

template <Rest kRestIs>
OwnRows own_matmul_rows(const Slot* x) {
  return {static_cast<float*>(x[kC].address),
          static_cast<const float*>(x[kAddend].address),
          x[kM].integer,
          x[kCStride].integer,
          x[kAddendStride].integer,
          kRestIs == Rest::epilogue ? x + kRest : nullptr};
}

void copy_matmul_rows(const Slot* x, Span rows, float* to) {
  for (int64_t row = rows.begin; row < rows.end; ++row, to += x[kK].integer)
    std::memcpy(to, static_cast<const float*>(x[kA].address) + row * x[kAStride].integer, x[kK].integer * kFloat);
}

template <Rest kRestIs>
constexpr Sharing shared_matmul() {
  return {.weights_saved = [](const Slot* x,
                              const void*) { return weights_saved(x[kM].integer, x[kN].integer, x[kK].integer); },
          .can_share =
              [](const Slot* x, const Slot* y) {
                return x[kPacked].address == y[kPacked].address && x[kN].integer == y[kN].integer &&
                       x[kK].integer == y[kK].integer && !x[kAddend].address == !y[kAddend].address;
              },
          .function =
              [](const Slot* arguments, int64_t begin, int64_t end, const void* state, const Stop& stop) {
                constexpr bool kIsNarrow = kRestIs == Rest::format;
                const Slot* x = shared_calls(arguments)[0];
                multiply_together(shared_calls(arguments), {own_matmul_rows<kRestIs>, copy_matmul_rows},
                                  {x[kPacked].address, x[kN].integer, x[kK].integer, kIsNarrow ? x + kRest : nullptr,
                                   kIsNarrow ? narrow_matmul : matmul, state},
                                  {begin, end}, stop);
                return 0;
              }};
}

const void* panel_of(const SharedWeights& weights, int64_t column) {
  if (weights.format == nullptr) return static_cast<const float*>(weights.packed) + column * weights.k;
  const NarrowBackend& backend = static_cast<const Backends*>(weights.state)->narrow;
  return NarrowWeights(backend, weights.packed, weights.k, weights.format, weights.format[3].integer != 0)
      .panel(column);
}

}  // namespace

constinit const Sharing kSharedMatmul = shared_matmul<Rest::nothing>();
constinit const Sharing kSharedMatmulThen = shared_matmul<Rest::epilogue>();
constinit const Sharing kSharedNarrowMatmul = shared_matmul<Rest::format>();

void multiply_copied_rows(const float* a, const SharedWeights& weights, Span columns, const OwnRows& sums,
                          const Stop& stop) {
  std::array<Slot, kRest + 4> x{};
  x[kC].address = sums.c;
  x[kA].address = const_cast<float*>(a);
  x[kPacked].address = const_cast<void*>(panel_of(weights, columns.begin));
  x[kAddend].address = const_cast<float*>(sums.addend);
  x[kM].integer = sums.m;
  x[kN].integer = columns.size();
  x[kK].integer = x[kAStride].integer = weights.k;
  x[kCStride].integer = sums.c_row_stride;
  x[kAddendStride].integer = sums.addend_row_stride;
  if (weights.format != nullptr) std::copy_n(weights.format, 4, &x[kRest]);
  weights.multiply(x.data(), 0, kShares, weights.state, stop);
}

int64_t weights_saved(int64_t m, int64_t n, int64_t k) {
  if (m <= 0 || n <= 0 || k <= 0 || k > kDeepestSharedRow) return 0;
  const int64_t weights = saturating::mul(n, k);
  return m <= (weights > block_elements() ? kMostOwnRows : kMostOwnRowsOverCachedWeights) ? weights : 0;
}

void multiply_together(std::span<const Slot* const> calls, const CallReader& reader, const SharedWeights& weights,
                       Span shares, const Stop& stop) {
  int64_t m = 0;
  for (const Slot* call : calls) m += reader.own_rows(call).m;
  Span rows{0, m}, columns{0, weights.n};
  take_shares(shares, weights.k, rows, columns);
  if (rows.size() <= 0 || columns.size() <= 0) return;

  const int64_t tallest = std::min(kSharedRows, kDeepestSharedRow / weights.k * kMaxTileRows);
  SharedMatmul shared(reader, weights, columns, even_block(rows.size(), tallest, kMaxTileRows), stop);
  for (int64_t first = 0; const Slot* call : calls) {
    const OwnRows own = reader.own_rows(call);
    shared.add(call, own, {std::max<int64_t>(rows.begin - first, 0), std::min(rows.end - first, own.m)});
    first += own.m;
  }
  shared.finish();
}

}  // namespace pliant::matrix
