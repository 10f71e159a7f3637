#pragma once

#include <algorithm>

#include "ops/convolution/convolution.h"

namespace pliant::matrix {

// Visits the positions of a convolution in the order of its result's rows.
class PositionWalk {
 public:
  PositionWalk(const Convolution& convolution, int64_t row) : convolution_(convolution) {
    for (int axis = kWindowAxes; row > 0 && axis-- > 0;) {
      const int64_t count = convolution.axes[axis].positions;
      if (count == 1) continue;
      index_[axis] = row % count;
      row /= count;
    }
    item_ = row;
  }

  int64_t operator[](int axis) const { return index_[axis]; }
  int64_t left_in_line() const { return convolution_.axes.back().positions - index_.back(); }

  // Where the first tap is in the input, or would be if it were not padding.
  int64_t offset() const {
    int64_t total = item_ * convolution_.batch_stride;
    for (int axis = 0; axis < kWindowAxes; ++axis) {
      const SlidingAxis& along = convolution_.axes[axis];
      total += index_[axis] * along.position_step - along.before * along.element_step;
    }
    return total;
  }

  // At most to the start of the next line.
  void advance(int64_t count) {
    index_.back() += count;
    for (int axis = kWindowAxes - 1; axis >= 0 && index_[axis] == convolution_.axes[axis].positions; --axis) {
      index_[axis] = 0;
      ++(axis > 0 ? index_[axis - 1] : item_);
    }
  }

 private:
  const Convolution& convolution_;
  std::array<int64_t, kWindowAxes> index_{};
  int64_t item_ = 0;
};

// Calls visit(offset) for some of the taps at a position, in order, with its place in the input or kInPadding.
inline constexpr int64_t kInPadding = INT64_MIN;
template <typename Visit>
void for_each_tap(const Convolution& convolution, const PositionWalk& position, Span some, Visit visit) {
  const auto& [planes, lines, taps] = convolution.axes;
  const Span inside[] = {planes.taps_inside(position[0]), lines.taps_inside(position[1]),
                         taps.taps_inside(position[2])};
  int64_t plane = 0, line = 0, tap = 0;
  if (some.begin > 0)
    plane = some.begin / taps.taps / lines.taps, line = some.begin / taps.taps % lines.taps,
    tap = some.begin % taps.taps;
  const int64_t first = position.offset();
  for (int64_t left = some.size(); left > 0; tap = 0) {
    const Span read = inside[0].holds(plane) && inside[1].holds(line) ? inside[2] : Span{};
    const int64_t start = first + plane * planes.tap_step + line * lines.tap_step;
    for (; tap < taps.taps && left > 0; ++tap, --left)
      visit(read.holds(tap) ? start + tap * taps.tap_step : kInPadding);
    if (++line == lines.taps) line = 0, ++plane;
  }
}

}  // namespace pliant::matrix
