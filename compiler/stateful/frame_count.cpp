#include "compiler/stateful/frame_count.h"

#include <algorithm>
#include <numeric>

#include "vm/core/error.h"

namespace pliant::stateful {

Staircase::Staircase(const Trend& trend, const std::function<int64_t(int64_t)>& value) : gain_(trend.gain) {
  if (trend.period > kMostFrames)
    throw Error(ErrorCode::unsupported, "the model cannot be stateful: its strides repeat only after {} frames",
                trend.period);
  values_.resize(trend.period);
  const int64_t skipped = (trend.from + trend.period - 1) / trend.period;
  for (int64_t x = 0; x < trend.period; ++x) values_[x] = value(skipped * trend.period + x) - skipped * gain_;

  const auto repeats = [&](int64_t times) {
    if (period() % times != 0 || gain_ % times != 0) return false;
    for (int64_t x = period() / times; x < period(); ++x)
      if (values_[x] != values_[x - period() / times] + gain_ / times) return false;
    return true;
  };
  for (int64_t times = 2; times <= period(); ++times)
    for (; repeats(times); gain_ /= times) values_.resize(period() / times);
}

int64_t Staircase::operator()(int64_t x) const {
  const int64_t periods = saturating::floor_div(x, period());
  return values_[x - periods * period()] + periods * gain_;
}

int64_t Staircase::first_reaching(int64_t y) const {
  const int64_t periods = saturating::floor_div(y - values_[0] - 1, gain_);
  return periods * period() + (std::ranges::lower_bound(values_, y - periods * gain_) - values_.begin());
}

int Staircase::compare_slope(const Staircase& other) const {
  const int64_t own = saturating::mul(gain_, other.period()), theirs = saturating::mul(other.gain_, period());
  return own < theirs ? -1 : own > theirs ? 1 : 0;
}

Staircase Staircase::least_from_here() const {
  std::vector<int64_t> least = values_;
  int64_t later = std::ranges::min(values_) + gain_;
  for (size_t x = least.size(); x-- > 0;) later = least[x] = std::min(least[x], later);
  return {{period(), gain_}, [&](int64_t x) { return least[x]; }};
}

Staircase Staircase::most_up_to_here() const {
  std::vector<int64_t> most = values_;
  int64_t earlier = std::ranges::max(values_) - gain_;
  for (int64_t& value : most) earlier = value = std::max(value, earlier);
  return {{period(), gain_}, [&](int64_t x) { return most[x]; }};
}

int64_t Staircase::common_factor() const {
  return std::reduce(values_.begin(), values_.end(), gain_, std::gcd<int64_t, int64_t>);
}

Dim Staircase::formula(const Dim& x) const {
  const auto height = [&](int64_t at) { return (*this)(at) - (*this)(at - 1); };
  std::vector<int64_t> steps;
  for (int64_t at = 1; at <= period(); ++at)
    if (height(at) != 0) steps.push_back(at);
  if (steps.size() == 1) return floor_div(x + period() - steps[0], period()) * gain_ + values_[0];

  // One term for each run of equal and evenly spaced steps. A step at the end of the period is part of the gain.
  std::erase(steps, period());
  const Dim phase = mod(x, period());
  Dim total = floor_div(x, period()) * gain_ + values_[0];
  for (size_t first = 0, last = 0; first < steps.size(); first = ++last) {
    const int64_t spacing = first + 1 < steps.size() ? steps[first + 1] - steps[first] : 1;
    while (last + 1 < steps.size() && steps[last + 1] - steps[last] == spacing &&
           height(steps[last + 1]) == height(steps[first]))
      ++last;
    const Dim taken = clamp(floor_div(phase - steps[first], spacing) + 1, 0, static_cast<int64_t>(last - first + 1));
    total = total + taken * height(steps[first]);
  }
  return total;
}

FrameCount FrameCount::waiting_for(int64_t inputs) const {
  const int64_t later = std::max(gate, inputs);
  return {steps, later > 0 && steps(later - 1) > 0 ? later : 0};
}

FrameCount FrameCount::scaled(int64_t times, int64_t divisor) const {
  return {{{steps.period(), steps.gain() * times / divisor}, [&](int64_t x) { return steps(x) * times / divisor; }},
          gate};
}

Dim FrameCount::formula(const Dim& inputs) const {
  return select(less_equal(gate, inputs), max(steps.formula(inputs), 0), 0);
}

std::optional<FrameCount> count_below(const Dim& length, const Atom* leaf) {
  const std::optional<Trend> trend = length.leaves().size() == 1 ? trend_of(length, leaf) : std::nullopt;
  if (!trend || trend->gain <= 0 || std::max(-trend->low, trend->high) > kMostFrames * trend->slope())
    return std::nullopt;
  const auto value = [&](int64_t x) { return range_with(length, {{leaf, {x, x}}}).low; };
  FrameCount count{Staircase(*trend, value).least_from_here()};
  for (int64_t x = trend->from - 1; x >= 1; --x)
    if (value(x) < count.steps(x)) return count.waiting_for(x + 1);
  return count;
}

}  // namespace pliant::stateful
