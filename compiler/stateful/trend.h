#pragma once

#include "compiler/shape/dim.h"

// How a formula behaves as one of its leaves counts up.
namespace pliant::stateful {

// No period, lag or history is longer, so that the analysis may go through them one frame at a time.
inline constexpr int64_t kMostFrames = int64_t{1} << 22;

struct LeafRange {
  const Atom* leaf;
  Range range;
};

// Bounds on `dim` while these leaves stay in these ranges, and the others in their own.
Range range_with(const Dim& dim, std::initializer_list<LeafRange> leaves);

// From x = `from` on, the formula gains `gain` in each `period`, and is within [low, high] of x * gain / period.
struct Trend {
  int64_t period = 1, gain = 0, from = 0;
  double low = 0, high = 0;

  double slope() const { return static_cast<double>(gain) / static_cast<double>(period); }
  bool is_constant() const { return gain == 0 && low == high; }
};

// Nothing if `dim` never settles into such a pattern as `leaf` counts up, or takes too long to.
std::optional<Trend> trend_of(const Dim& dim, const Atom* leaf);

}  // namespace pliant::stateful
