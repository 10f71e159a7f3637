#include "compiler/stateful/reach.h"

#include <algorithm>
#include <numeric>

namespace pliant::stateful {
namespace {

constexpr Range kNothingRead{saturating::kMax, saturating::kMin};

// The period and the gain of outer(inner(x)), for a function `outer` with that period and gain.
Trend trend_through(const Staircase& inner, int64_t period, int64_t gain) {
  const int64_t common = std::gcd(inner.gain(), period);
  return {saturating::mul(inner.period(), period / common), saturating::mul(gain, inner.gain() / common)};
}

// The input frames after which `faster` allows all of `count` for good.
int64_t wait_until_ahead(const Staircase& faster, const Staircase& count) {
  const int64_t period = std::lcm(faster.period(), count.period());
  int64_t wait = 0;
  for (int64_t inputs = 0; inputs <= wait + period && wait <= kMostFrames; ++inputs)
    if (faster(inputs) < count(inputs)) wait = inputs + 1;
  return wait;
}

}  // namespace

Reach::Reach(const Dim& position, const Dim& guard, const Atom* frame) {
  const std::optional<Trend> of_guard = trend_of(guard, frame);
  const bool ends = of_guard && of_guard->high == 0;
  std::optional<Trend> trend = ends ? of_guard : trend_of(position, frame);
  if (!trend || std::max(-trend->low, trend->high) > kMostFrames * std::max(trend->slope(), 1.0)) return;
  course_ = ends ? Course::ends : trend->gain > 0 ? Course::advances : Course::stays;

  const auto read = [&](int64_t at) { return range_with(position, {{frame, {at, at}}}); };
  // Where the guard is false at first, it only spares reads that the pattern has too.
  for (int64_t at = 0; at < trend->from + (course_ == Course::stays ? trend->period : 0); ++at)
    opening_.push_back(range_with(guard, {{frame, {at, at}}}).high == 0 ? kNothingRead : read(at));
  if (course_ != Course::advances) return;
  lowest_ = Staircase(*trend, [&](int64_t at) { return read(at).low; }).least_from_here();
  highest_ = Staircase(*trend, [&](int64_t at) { return read(at).high; }).most_up_to_here();
}

Staircase Reach::frames_within(const Staircase& available) const {
  return {trend_through(available, highest_.gain(), highest_.period()),
          [&](int64_t inputs) { return highest_.first_reaching(available(inputs)); }};
}

int64_t Reach::wait_of_opening(const Staircase& count, const Staircase& available) const {
  int64_t wait = 0;
  for (int64_t at = 0; at < std::ssize(opening_); ++at) {
    if (opening_[at].low > opening_[at].high) continue;
    const int64_t inputs = available.first_reaching(opening_[at].high + 1);
    if (count(inputs - 1) > at) wait = std::max(wait, inputs);
  }
  return wait;
}

std::optional<int64_t> Reach::history(const FrameCount& reader, const FrameCount& operand) const {
  const bool advances = course_ == Course::advances;
  const int64_t opening = std::ssize(opening_);
  int64_t period = 1;
  if (advances) {
    const Trend oldest = trend_through(reader.steps, lowest_.period(), lowest_.gain());
    period = std::lcm(oldest.period, operand.steps.period());
    if (period > kMostFrames || oldest.gain * (period / oldest.period) < operand.steps(period) - operand.steps(0))
      return std::nullopt;
  }
  std::vector<int64_t> oldest_from(opening + 1, advances ? lowest_(opening) : saturating::kMax);
  for (int64_t at = opening; at-- > 0;) oldest_from[at] = std::min(opening_[at].low, oldest_from[at + 1]);

  const int64_t regular =
      std::max({reader.regular_from(), operand.regular_from(), reader.steps.first_reaching(opening)});
  int64_t most = 0;
  for (int64_t inputs = 0; inputs <= regular + period; ++inputs) {
    const int64_t next = reader(inputs);
    const int64_t oldest = next > opening && advances ? lowest_(next) : oldest_from[std::min(next, opening)];
    most = std::max(most, operand(inputs) - oldest);
  }
  return most;
}

std::optional<FrameCount> limited_by(FrameCount count, std::span<const Need> needs) {
  std::vector<Staircase> faster;
  int64_t wait = 0;
  for (const auto& [reach, available] : needs) {
    wait = std::max(wait, available.gate);
    if (reach->course() != Reach::Course::advances) continue;
    const Staircase allowed = reach->frames_within(available.steps), own = count.steps;
    const int order = allowed.compare_slope(own);
    if (order < 0) return std::nullopt;
    if (order > 0) {
      faster.push_back(allowed);
    } else {
      const int64_t period = std::lcm(own.period(), allowed.period());
      count.steps = {{period, own(period) - own(0)}, [&](int64_t x) { return std::min(own(x), allowed(x)); }};
    }
  }
  for (const Staircase& allowed : faster) wait = std::max(wait, wait_until_ahead(allowed, count.steps));
  for (const auto& [reach, available] : needs)
    wait = std::max(wait, reach->wait_of_opening(count.steps, available.steps));
  count = count.waiting_for(wait);
  return count.regular_from() > kMostFrames ? std::nullopt : std::optional(count);
}

}  // namespace pliant::stateful
