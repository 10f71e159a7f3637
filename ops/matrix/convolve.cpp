#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "ops/matrix/blocks.h"
#include "ops/matrix/families.h"
#include "ops/matrix/narrow_weights.h"

namespace pliant::matrix {
namespace {

constexpr uint32_t kAxesArgument = 10, kFormatArgument = kAxesArgument + 2 * (kPositionAxes + kTapAxes);
constexpr int64_t kMaxBlockTaps = 128;
// A sum that has grown large loses the low bits of each new term, so past this depth each block starts from zero.
constexpr int64_t kDeepestInOrder = 8192;
constexpr int64_t kWidestPart = 512;

// Visits the places of a few strided axes in row-major order. None of the axes is empty.
template <int kAxes>
class Walk {
 public:
  // `axes` has the size and the stride of each.
  Walk(const Slot* axes, int64_t first) : axes_(axes) {
    for (int axis = kAxes; first > 0 && axis-- > 0; first /= size(axis)) {
      index_[axis] = first % size(axis);
      offset_ += index_[axis] * stride(axis);
    }
  }

  int64_t next() {
    const int64_t current = offset_;
    for (int axis = kAxes; axis-- > 0;) {
      offset_ += stride(axis);
      if (++index_[axis] < size(axis)) break;
      offset_ -= size(axis) * stride(axis);
      index_[axis] = 0;
    }
    return current;
  }

 private:
  int64_t size(int axis) const { return axes_[2 * axis].integer; }
  int64_t stride(int axis) const { return axes_[2 * axis + 1].integer; }

  const Slot* axes_;
  std::array<int64_t, kAxes> index_{};
  int64_t offset_ = 0;
};

int64_t count_places(const Slot* axes, int64_t axis_count) {
  int64_t count = 1;
  for (int64_t axis = 0; axis < axis_count; ++axis) count *= axes[2 * axis].integer;
  return count;
}

class Convolution {
 public:
  Convolution(const Backend& backend, const Slot* arguments, const Stop& stop)
      : backend_(backend),
        stop_(stop),
        arguments_(arguments),
        n_(arguments[4].integer),
        run_(arguments[5].integer),
        groups_(arguments[6].integer),
        m_(count_places(arguments + kAxesArgument, kPositionAxes)) {
    std::copy_n(arguments + kAxesArgument + 2 * kPositionAxes, tap_axes_.size(), tap_axes_.begin());
    // Taps whose runs follow each other are one longer run.
    for (int64_t axis = kTapAxes - 1; axis >= 0 && tap_axes_[2 * axis + 1].integer == run_; --axis)
      run_ *= std::exchange(tap_axes_[2 * axis].integer, 1);
    taps_ = count_places(tap_axes_.data(), kTapAxes);
    if (taps_ * run_ == 0) {
      tap_axes_.fill({.integer = taps_ = 1});
      run_ = 0;
    }
  }

  int64_t depth() const { return taps_ * run_; }
  int64_t positions() const { return m_; }

  // Copies the patches of the first group, one after another.
  void gather(float* to) const {
    Walk<kPositionAxes> positions(arguments_ + kAxesArgument, 0);
    for (int64_t row = 0; row < m_; ++row) {
      const float* patch = group_address(1, 7, 0) + positions.next();
      Walk<kTapAxes> taps(tap_axes_.data(), 0);
      for (int64_t tap = 0; tap < taps_; ++tap) to = std::copy_n(patch + taps.next(), run_, to);
    }
  }

  void expand_from(NarrowWeights& weights) { narrow_ = &weights; }

  void run(int64_t begin, int64_t end) const {
    if (m_ == 0 || n_ == 0) return;
    const bool by_panel = splits_by_panel(m_, n_, taps_ * run_);
    const int64_t units = by_panel ? ceil_div(n_, kPanelWidth) : m_;
    const int64_t first = first_unit(begin, groups_ * units), last = first_unit(end, groups_ * units);
    for (int64_t group = first / units; first < last && group * units < last; ++group) {
      const Span part{std::max<int64_t>(first - group * units, 0), std::min(last - group * units, units)};
      const Span rows = by_panel ? Span{0, m_} : part;
      const Span columns =
          by_panel ? Span{part.begin * kPanelWidth, std::min(part.end * kPanelWidth, n_)} : Span{0, n_};
      const int64_t height = even_block(rows.size(), kBlockRows, kMaxTileRows);
      for (int64_t row = rows.begin; row < rows.end; row += height)
        multiply_rows(group, {row, std::min(row + height, rows.end)}, columns);
    }
  }

 private:
  float* group_address(int argument, int stride_argument, int64_t group) const {
    auto* first = static_cast<float*>(arguments_[argument].address);
    return first == nullptr ? nullptr : first + group * arguments_[stride_argument].integer;
  }

  // A block of k is some whole runs, or a part of one. Each starts from the sums that the one before it stored.
  void multiply_rows(int64_t group, Span rows, Span columns) const {
    const int64_t piece = std::max<int64_t>(even_block(run_, kBlockDepth, kPanelWidth), 1);
    const int64_t block_taps = piece < run_ ? 1 : even_block(taps_, std::min(kBlockDepth / piece, kMaxBlockTaps), 1);
    const int64_t depth = taps_ * run_;
    const int64_t widest = depth > kDeepestInOrder ? std::min(columns.size(), kWidestPart) : columns.size();
    const int64_t width = block_width(backend_, rows.size(), widest, piece * block_taps);
    const float* a = group_address(1, 7, group);
    std::array<int64_t, kMaxBlockTaps> offsets;
    for (int64_t column = columns.begin; column < columns.end; column += width) {
      const Span block_columns{column, std::min(column + width, columns.end)};
      const int64_t next_column = block_columns.end < n_ ? block_columns.end : columns.begin;
      Strip strip{.c = static_cast<float*>(arguments_[0].address) + (rows.begin * groups_ + group) * n_,
                  .packed = group_address(2, 8, group),
                  .addend = group_address(3, 9, group),
                  .c_row_stride = groups_ * n_,
                  .panel_stride = depth * kPanelWidth};
      Walk<kTapAxes> taps(tap_axes_.data(), 0);
      for (int64_t tap = 0; tap < taps_; tap += block_taps) {
        const std::span block = std::span(offsets).first(std::min(block_taps, taps_ - tap));
        for (int64_t& offset : block) offset = taps.next();
        for (int64_t start = 0; start == 0 || start < run_; start += piece) {
          stop_.check();
          strip.k = std::min(piece, run_ - start);
          const int64_t done = tap * run_ + start, size = strip.k * std::ssize(block);
          strip.a = a + start;
          if (narrow_ != nullptr) {
            multiply_block(expanded(strip, block_columns, {done, done + size}), block, rows, {0, block_columns.size()},
                           0);
          } else {
            multiply_block(
                strip, block, rows, block_columns,
                done + size < depth ? size * kPanelWidth : (next_column - column) * depth - done * kPanelWidth);
            strip.packed += size * kPanelWidth;
          }
          strip.addend = strip.c;
          strip.addend_row_stride = strip.c_row_stride;
        }
      }
    }
  }

  // The strip over an f32 copy of that block of the narrow weights, whose first column is now 0.
  Strip expanded(Strip strip, Span columns, Span part) const {
    const int64_t granule = narrow_->granule(), first = part.begin / granule * granule;
    strip.panel_stride = ceil_div(part.end - first, granule) * granule * kPanelWidth;
    auto* panels =
        reinterpret_cast<float*>(block_space(ceil_div(columns.size(), kPanelWidth) * strip.panel_stride * kFloat));
    if (part.size() > 0) narrow_->expand(columns, {first, part.end}, panels, strip.panel_stride);
    strip.packed = panels + (part.begin - first) * kPanelWidth;
    strip.c += columns.begin;
    if (strip.addend != nullptr) strip.addend += columns.begin;
    return strip;
  }

  // The next block's panels are `next_block` elements after these, or that is 0.
  void multiply_block(Strip strip, std::span<const int64_t> offsets, Span rows, Span columns,
                      int64_t next_block) const {
    Patches patches{.offsets = offsets.data(), .offsets_end = offsets.data() + offsets.size()};
    Lookahead ahead = panels_ahead(strip, next_block, rows.size());
    strip.patches = &patches;
    if (next_block != 0 && rows.size() > kMaxTileRows) strip.lookahead = &ahead;
    Walk<kPositionAxes> positions(arguments_ + kAxesArgument, rows.begin);
    for (int64_t left = rows.size(); left > 0;) {
      const int64_t height = strip_height(left);
      for (int64_t row = 0; row < height; ++row) patches.rows[row] = strip.a + positions.next();
      if (strip.addend == strip.c && taps_ * run_ > kDeepestInOrder && backend_.terms == Terms::floats) {
        add_part(strip, height, columns);
      } else {
        multiply_strip(backend_, strip, height, columns);
      }
      left -= height;
      strip.c += height * strip.c_row_stride;
      if (strip.addend != nullptr) strip.addend += height * strip.addend_row_stride;
      ahead.address += strip.k / kUnroll * std::ssize(offsets) * ahead.step_bytes;
    }
  }

  [[gnu::noinline]] void add_part(const Strip& strip, int64_t rows, Span columns) const {
    constexpr int64_t kRoom = kWidestPart + kMaxTilePanels * kPanelWidth;  // A block is rounded up to whole tiles.
    alignas(kCacheLine) std::array<float, kMaxTileRows * kRoom> sums;
    Strip part = strip;
    part.c = sums.data();
    part.c_row_stride = kRoom;
    part.addend = nullptr;
    part.packed += columns.begin / kPanelWidth * strip.panel_stride;
    multiply_strip(backend_, part, rows, {0, columns.size()});
    for (int64_t i = 0; i < rows; ++i)
      for (int64_t j = 0; j < columns.size(); ++j)
        strip.c[i * strip.c_row_stride + columns.begin + j] += sums[i * kRoom + j];
  }

  const Backend& backend_;
  const Stop& stop_;
  const Slot* arguments_;
  NarrowWeights* narrow_ = nullptr;
  int64_t n_;
  int64_t run_;
  int64_t groups_;
  int64_t m_;
  int64_t taps_;
  std::array<Slot, 2 * kTapAxes> tap_axes_;
};

int32_t convolve(const Slot* arguments, int64_t begin, int64_t end, const void* state, const Stop& stop) {
  Convolution(backend_of(state), arguments, stop).run(begin, end);
  return 0;
}

int32_t narrow_convolve(const Slot* arguments, int64_t begin, int64_t end, const void* state, const Stop& stop) {
  const Backends& backends = *static_cast<const Backends*>(state);
  Convolution convolution(backends.floats, arguments, stop);
  const int64_t m = convolution.positions(), k = convolution.depth();
  // For a few patches, as in a stream, copying them costs less than expanding the weights. The sums are the same.
  if (m > 0 && m <= kMaxTileRows && k <= kDeepestInOrder) {
    thread_local std::vector<float> patches;
    patches.resize(std::max<size_t>(patches.size(), m * k));
    convolution.gather(patches.data());
    const Slot *format = arguments + kFormatArgument, n = arguments[4], depth{.integer = k}, zero{.integer = 0};
    const Slot call[] = {arguments[0],   {.address = patches.data()},
                         arguments[2],   arguments[3],
                         {.integer = m}, n,
                         depth,          n,
                         depth,          zero,
                         format[0],      format[1],
                         format[2],      zero};
    return narrow_matmul(call, begin, end, state, stop);
  }
  NarrowWeights weights(backends.narrow, arguments[2].address, k, arguments + kFormatArgument);
  convolution.expand_from(weights);
  convolution.run(begin, end);
  return 0;
}

}  // namespace

std::vector<LibraryKernel> convolve_kernels() {
  return {{kConvolve, kFormatArgument, convolve, backend_for},
          {kByteConvolve, kFormatArgument, convolve, byte_backend_for},
          {kNarrowConvolve, kFormatArgument + 3, narrow_convolve, all_backends_for}};
}

}  // namespace pliant::matrix
