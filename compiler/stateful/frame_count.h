#pragma once

#include <vector>

#include "compiler/stateful/trend.h"

// Counts of frames, as functions of the number of input frames. They are tables, so that they compare exactly.
namespace pliant::stateful {

// A function of all whole numbers that gains the same amount in each period.
class Staircase {
 public:
  Staircase() = default;
  // Continues, in both directions, the pattern that `value` has from `trend.from` on.
  Staircase(const Trend& trend, const std::function<int64_t(int64_t)>& value);

  int64_t period() const { return std::ssize(values_); }
  int64_t gain() const { return gain_; }
  int64_t operator()(int64_t x) const;
  // The smallest x at which it is at least y. It must never fall, and have a gain.
  int64_t first_reaching(int64_t y) const;
  // Negative, 0 or positive, as it rises slower than `other`, as fast or faster.
  int compare_slope(const Staircase& other) const;

  Staircase least_from_here() const;
  Staircase most_up_to_here() const;

  int64_t common_factor() const;
  Dim formula(const Dim& x) const;

  friend bool operator==(const Staircase&, const Staircase&) = default;

 private:
  std::vector<int64_t> values_{0};  // For the shortest period, from 0.
  int64_t gain_ = 1;
};

// How many frames of a value are settled, which means that no later input can change them.
struct FrameCount {
  Staircase steps;
  int64_t gate = 0;  // With fewer input frames than this, there are none.

  int64_t operator()(int64_t inputs) const { return inputs < gate ? 0 : std::max<int64_t>(steps(inputs), 0); }
  // From here on it is the same as `steps`.
  int64_t regular_from() const { return std::max(gate, steps.first_reaching(0)); }
  // The same, but none before `inputs`.
  FrameCount waiting_for(int64_t inputs) const;
  FrameCount scaled(int64_t times, int64_t divisor = 1) const;
  Dim formula(const Dim& inputs) const;

  friend bool operator==(const FrameCount&, const FrameCount&) = default;
};

// The least that `length` can still become, given that `leaf` is at least 1 and at least the count's argument. Nothing
// unless `length` depends on `leaf` alone, and grows steadily with it.
std::optional<FrameCount> count_below(const Dim& length, const Atom* leaf);

}  // namespace pliant::stateful
