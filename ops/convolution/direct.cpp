// Convolution as a matmul that reads its rows from the input, through a table of offsets.
#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "ops/convolution/patches.h"

namespace pliant::matrix {
namespace {

constexpr int64_t kMaxBlockTaps = 128;
// A sum that has grown large loses the low bits of each new term, so past this depth each block starts from zero.
constexpr int64_t kDeepestInOrder = 8192;
constexpr int64_t kWidestPart = 512;
constexpr int64_t kManyGroups = 8;

class DirectConvolution {
 public:
  DirectConvolution(const Backend& backend, const Convolution& convolution, Epilogue* epilogue, const Stop& stop)
      : backend_(backend), call_(convolution), epilogue_(epilogue), stop_(stop), run_(convolution.run) {
    for (int axis = 0; axis < kWindowAxes; ++axis) tap_counts_[axis] = call_.axes[axis].taps;
    // Taps whose runs follow each other are one longer run.
    for (int axis = kWindowAxes - 1;
         axis >= 0 && call_.axes[axis].tap_step == run_ && run_ * tap_counts_[axis] <= kBlockDepth; --axis)
      run_ *= std::exchange(tap_counts_[axis], 1);
    if (depth_ == 0) {
      tap_counts_.fill(1);
      run_ = 0;
    }
    taps_ = tap_counts_[0] * tap_counts_[1] * tap_counts_[2];
  }

  void run(Span shares) {
    Span rows{0, call_.rows()}, groups{0, call_.groups}, columns{0, call_.n};
    if (!splits_by_panel(rows.end, call_.n * call_.groups, depth_)) {
      rows = share_of(shares, rows.end);
    } else if (call_.groups >= kManyGroups) {
      groups = share_of(shares, groups.end);
    } else {
      columns = columns_of_panels(share_of(shares, ceil_div(call_.n, kPanelWidth)), call_.n);
    }
    if (groups.size() == 0 || columns.size() <= 0) return;
    const int64_t height = even_block(rows.size(), kBlockRows, kMaxTileRows);
    const int64_t together = columns.size() == call_.n ? even_block(groups.size(), most_groups(), 1) : 1;
    for (int64_t row = rows.begin; row < rows.end; row += height) {
      select_rows({row, std::min(row + height, rows.end)});
      for (int64_t group = groups.begin; group < groups.end; group += together)
        multiply_rows({group, std::min(group + together, groups.end)}, columns);
    }
  }

  void select_rows(Span rows) {
    rows_ = rows;
    const SlidingAxis& last = call_.axes.back();
    const Span inner[] = {call_.axes[0].inner_positions(), call_.axes[1].inner_positions(), last.inner_positions()};
    PositionWalk position(call_, rows.begin);
    for (int64_t row = 0; row < rows.size();) {
      const int64_t count = std::min(position.left_in_line(), rows.size() - row), first = position.offset();
      const bool is_inner_line = inner[0].holds(position[0]) && inner[1].holds(position[1]);
      for (int64_t i = 0; i < count; ++i)
        starts_[row++] = is_inner_line && inner[2].holds(position[2] + i) ? first + i * last.position_step : kInPadding;
      position.advance(count);
    }
  }

  // A block of k is some whole runs, or a part of one. Each starts from the sums that the one before it stored.
  void multiply_rows(Span groups, Span columns) {
    const int64_t piece = std::max<int64_t>(even_block(run_, kBlockDepth, kPanelWidth), 1);
    const int64_t block_taps = piece < run_ ? 1 : even_block(taps_, std::min(kBlockDepth / piece, kMaxBlockTaps), 1);
    const int64_t widest = depth_ > kDeepestInOrder ? std::min(columns.size(), kWidestPart) : columns.size();
    const int64_t width = groups.size() > 1 ? widest : block_width(backend_, rows_.size(), widest, piece * block_taps);
    const int64_t group = groups.begin;
    group_count_ = groups.size();
    for (int64_t column = columns.begin; column < columns.end; column += width) {
      const Span block_columns{column, std::min(column + width, columns.end)};
      const int64_t next_column = block_columns.end < call_.n ? block_columns.end : columns.begin;
      Strip strip{.c = call_.c + rows_.begin * call_.c_row_stride + group * call_.n,
                  .packed = call_.packed + group * call_.packed_group_stride,
                  .addend = call_.bias == nullptr ? nullptr : call_.bias + group * call_.bias_group_stride,
                  .c_row_stride = call_.c_row_stride,
                  .panel_stride = depth_ * kPanelWidth};
      for (int64_t tap = 0; tap < taps_; tap += block_taps) {
        const std::span offsets = tap_offsets({tap, std::min(tap + block_taps, taps_)});
        for (int64_t start = 0; start == 0 || start < run_; start += piece) {
          stop_.check();
          strip.k = std::min(piece, run_ - start);
          strip.a = call_.a + group * call_.a_group_stride + start;
          const Span part{tap * run_ + start, tap * run_ + start + strip.k * std::ssize(offsets)};
          if (call_.narrow != nullptr) {
            multiply_block(expanded(strip, block_columns, part), offsets, part, {0, block_columns.size()}, 0);
          } else {
            multiply_block(strip, offsets, part, block_columns,
                           part.end < depth_ ? part.size() * kPanelWidth
                                             : (next_column - column) * depth_ - part.begin * kPanelWidth);
            strip.packed += part.size() * kPanelWidth;
          }
          strip.addend = strip.c;
          strip.addend_row_stride = strip.c_row_stride;
        }
      }
    }
  }

 private:
  // Groups share cache lines, so each strip meets as many of them as have room for their weights.
  int64_t most_groups() const {
    if (call_.a_group_stride != call_.run || depth_ == 0 || depth_ > kDeepestInOrder) return 1;
    return std::max<int64_t>(block_elements() / 2 / (ceil_div(call_.n, kPanelWidth) * kPanelWidth * depth_), 1);
  }

  std::span<const int64_t> tap_offsets(Span taps) {
    for (; listed_taps_.begin != taps.begin || listed_taps_.end != taps.end; ++listed_taps_.end) {
      if (listed_taps_.begin != taps.begin) listed_taps_ = {taps.begin, taps.begin};
      const int64_t line = listed_taps_.end / tap_counts_[2];
      offsets_[listed_taps_.size()] = line / tap_counts_[1] * call_.axes[0].tap_step +
                                      line % tap_counts_[1] * call_.axes[1].tap_step +
                                      listed_taps_.end % tap_counts_[2] * call_.axes[2].tap_step;
    }
    return std::span(offsets_).first(taps.size());
  }

  // The strip over an f32 copy of that block of the narrow weights, whose first column is now 0.
  Strip expanded(Strip strip, Span columns, Span part) const {
    const int64_t granule = call_.narrow->granule(), first = part.begin / granule * granule;
    strip.panel_stride = ceil_div(part.end - first, granule) * granule * kPanelWidth;
    auto* panels = reinterpret_cast<float*>(
        scratch_space<Scratch::narrow_copies>(ceil_div(columns.size(), kPanelWidth) * strip.panel_stride * kFloat));
    if (part.size() > 0) call_.narrow->expand(columns, {first, part.end}, panels, strip.panel_stride);
    strip.packed = panels + (part.begin - first) * kPanelWidth;
    strip.c += columns.begin;
    if (strip.addend != nullptr) strip.addend += columns.begin;
    return strip;
  }

  // The next block's panels are `next_block` elements after these, or that is 0.
  void multiply_block(Strip strip, std::span<const int64_t> offsets, Span part, Span columns, int64_t next_block) {
    Lookahead ahead = panels_ahead(strip, next_block, rows_.size());
    Patches patches{.offsets = offsets.data(), .end = offsets.data() + offsets.size()};
    strip.patches = part.size() == 0 ? nullptr : &patches;
    if (next_block != 0 && rows_.size() > kMaxTileRows && group_count_ == 1) strip.lookahead = &ahead;
    for (int64_t row = 0; row < rows_.size();) {
      const int64_t height = strip_height(rows_.size() - row);
      const std::span starts = std::span(starts_).subspan(row, height);
      if (part.size() == 0) {
        multiply_groups(strip, height, columns, [](int64_t) {});
      } else if (std::ranges::find(starts, kInPadding) != starts.end()) {
        multiply_beside_padding(strip, {row, row + height}, part, columns);
      } else {
        multiply_groups(strip, height, columns, [&](int64_t shift) {
          for (int64_t i = 0; i < height; ++i) patches.rows[i] = strip.a + starts[i] + shift;
        });
      }
      row += height;
      if (epilogue_ != nullptr && part.end == depth_)
        epilogue_->add_strip(strip.c + columns.begin, height, (group_count_ - 1) * call_.n + columns.size(),
                             row == rows_.size());
      strip.c += height * strip.c_row_stride;
      if (strip.addend != nullptr) strip.addend += height * strip.addend_row_stride;
      ahead.address += strip.k / kUnroll * std::ssize(offsets) * ahead.step_bytes;
    }
  }

  // Padding is nowhere in memory, so each tap of each row gets an address of its own, which may be that of some zeros.
  [[gnu::noinline]] void multiply_beside_padding(Strip strip, Span rows, Span part, Span columns) const {
    std::array<const float*, kBlockDepth * kMaxTileRows> table;
    strip.k = std::min(strip.k, call_.run);
    const Span taps{part.begin / call_.run, ceil_div(part.end, call_.run)};
    const float* zeros = scratch_zeros(group_count_ * call_.run);
    PositionWalk position(call_, rows_.begin + rows.begin);
    for (int64_t row = 0; row < rows.size(); ++row, position.advance(1)) {
      int64_t next = row;
      for_each_tap(call_, position, taps, [&](int64_t offset) {
        table[std::exchange(next, next + kMaxTileRows)] = offset == kInPadding ? zeros : strip.a + offset;
      });
    }
    Patches patches{.table = table.data(), .end = static_cast<const void*>(table.data() + taps.size() * kMaxTileRows)};
    strip.patches = &patches;
    if (run_ != call_.run) strip.lookahead = nullptr;
    multiply_groups(strip, rows.size(), columns, [&](int64_t shift) { patches.shift = shift; });
  }

  // `move_rows` is told how far each group's input is from the first's.
  template <typename MoveRows>
  void multiply_groups(const Strip& first, int64_t rows, Span columns, MoveRows move_rows) const {
    move_rows(0);
    multiply(first, rows, columns);
    if (group_count_ == 1) return;
    Strip strip = first;
    const int64_t addend_step = strip.addend == nullptr   ? 0
                                : strip.addend == strip.c ? call_.n
                                                          : call_.bias_group_stride;
    for (int64_t group = 1; group < group_count_; ++group) {
      strip.c += call_.n;
      strip.packed += call_.packed_group_stride;
      strip.addend += addend_step;
      move_rows(group * call_.run);
      multiply(strip, rows, columns);
    }
  }

  void multiply(const Strip& strip, int64_t rows, Span columns) const {
    if (depth_ > kDeepestInOrder && strip.addend == strip.c && backend_.terms == Terms::floats)
      return add_part(strip, rows, columns);
    multiply_strip(backend_, strip, rows, columns);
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
  const Convolution& call_;
  Epilogue* epilogue_;  // Null if there is nothing to finish.
  const Stop& stop_;
  const int64_t depth_ = call_.depth();
  int64_t run_, taps_;
  std::array<int64_t, kWindowAxes> tap_counts_;

  Span rows_{}, listed_taps_{};
  int64_t group_count_ = 1;                 // That are multiplied together.
  std::array<int64_t, kBlockRows> starts_;  // Of the patches of `rows_`.
  std::array<int64_t, kMaxBlockTaps> offsets_;
};

}  // namespace

void convolve_directly(const Backend& backend, const Convolution& convolution, Epilogue& epilogue, Span shares,
                       const Stop& stop) {
  DirectConvolution(backend, convolution, epilogue ? &epilogue : nullptr, stop).run(shares);
}

void convolve_part(const Backend& backend, const Convolution& convolution, Span rows, Span columns, const Stop& stop) {
  DirectConvolution direct(backend, convolution, nullptr, stop);
  direct.select_rows(rows);
  direct.multiply_rows({0, 1}, columns);
}

}  // namespace pliant::matrix
