#include "compiler/stateful/frame_flow.h"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace pliant::stateful {
namespace {

constexpr std::string_view kFallsBehind =
    "changes the number of steps in such a way that its chunks would fall ever further behind";

}  // namespace

Frames FrameFlow::all_of(const Dim& length) {
  const auto [entry, is_new] = counts_.try_emplace(length);
  if (is_new) entry->second = count_below(length, time_.length().as_atom());
  if (!entry->second && length.leaves().size() > 1)
    throw Obstacle{
        "has a number of steps that also depends on another size\n  if several inputs run over time, give them shapes "
        "in which time has one name"};
  if (!entry->second) throw Obstacle{"has a number of steps that does not grow steadily with the input's alone"};
  return {length, *entry->second};
}

std::shared_ptr<const Reach> FrameFlow::reach_of(const Dim& position, const Dim& guard) {
  std::shared_ptr<const Reach>& reach = reaches_[position][guard];
  if (!reach) reach = std::make_shared<Reach>(position, guard, time_.frame().as_atom());
  if (reach->course() == Reach::Course::irregular) throw Obstacle{kMixesSteps};
  plan_.is_stepwise &= reach->is_the_same_from_the_start();
  return reach;
}

Frames FrameFlow::settle(const Node* node, const Dim& length, const FrameReads& reads, bool starts_with_zeros) {
  std::vector<Need> needs;
  for (const FrameReads::Read& read : reads.reads) {
    needs.push_back({reach_of(read.position, read.guard), plan_.timed.at(read.tensor).frames->settled});
    if (needs.back().reach->course() == Reach::Course::stays) throw Obstacle{kPicksStep};
  }
  for (const auto& [bound, guard] : reads.bounds)
    needs.push_back({reach_of(bound.position, guard), all_of(bound.limit).settled});
  const std::optional<FrameCount> settled = limited_by(all_of(length).settled, needs);
  if (!settled) throw Obstacle{kFallsBehind};
  const Frames frames{length, starts_with_zeros ? *settled : settled->waiting_for(1)};

  for (size_t i = 0; i < reads.reads.size(); ++i) {
    const FrameReads::Read& read = reads.reads[i];
    const std::optional<int64_t> history = needs[i].reach->history(frames.settled, needs[i].available);
    if (!history) throw Obstacle{kFallsBehind};
    const int64_t most = std::max(*history, read.at_end ? history_at_end(read, frames) : 0);
    keep(node, read.tensor, read.keeps_all ? std::max<int64_t>(most, 1) : most);
    plan_.timed.at(read.tensor).keeps_all |= read.keeps_all;
    plan_.is_stepwise &= most == 0 && !read.keeps_all && !read.at_end;
  }
  const int64_t rate = frames.settled.steps.gain();
  plan_.is_stepwise &= !reads.uses_position && reads.bounds.empty() && length == time_.length() * rate &&
                       frames.settled == FrameCount().scaled(rate);
  return frames;
}

void FrameFlow::keep(const Node* node, Value tensor, int64_t history) {
  follow(node, tensor);
  if (history <= 0) return;
  Timed& timed = plan_.timed.at(tensor);
  timed.history = std::max(timed.history, history);
  plan_.looks_back.emplace(node, tensor.id());
}

void FrameFlow::keep_last_frames(const Node& node, const FrameReads& reads) {
  for (const auto& [tensor, count] : reads.last_frames) {
    keep(&node, tensor, count);
    plan_.is_stepwise &= count <= plan_.timed.at(tensor).frames->settled(1);
  }
}

int64_t FrameFlow::length_at(const Dim& length, int64_t inputs) const {
  return range_with(length, {{time_.length().as_atom(), {inputs, inputs}}}).low;
}

// A number of input frames up to which all that can happen to these frames has happened once.
int64_t FrameFlow::regular_after(const Frames& frames) const {
  const Trend whole = *trend_of(frames.length, time_.length().as_atom());
  return std::max(whole.from, frames.settled.regular_from()) + std::lcm(whole.period, frames.settled.steps.period());
}

// The frames that are left when the signal ends may read further back than any other, as a reflection does.
int64_t FrameFlow::history_at_end(const FrameReads::Read& read, const Frames& reader) const {
  const Frames& operand = *plan_.timed.at(read.tensor).frames;
  const auto needed = [&](int64_t inputs) -> int64_t {
    const Range left{reader.settled(inputs), length_at(reader.length, inputs) - 1};
    if (left.low > left.high) return 0;
    const auto range_of = [&](const Dim& dim) {
      return range_with(dim, {{time_.length().as_atom(), {inputs, inputs}}, {time_.frame().as_atom(), left}});
    };
    if (range_of(read.guard_at_end).high == 0) return 0;
    return operand.settled(inputs) - std::max<int64_t>(range_of(*read.at_end).low, 0);
  };
  const int64_t period = std::lcm(reader.settled.steps.period(), operand.settled.steps.period());
  const int64_t regular = 2 * (regular_after(reader) + regular_after(operand) + lag_of(reader)) + period;
  int64_t most = 0;
  for (int64_t inputs = 1; inputs <= regular; ++inputs) most = std::max(most, needed(inputs));
  // A reach that only a long signal has in full must be the same for a much longer one.
  for (int64_t inputs = 0; inputs < period; ++inputs) {
    most = std::max(most, needed(kMostFrames + inputs));
    if (most > kMostFrames / 2 || needed(kMostFrames * 16 + inputs) > std::max(most, needed(kMostFrames * 8 + inputs)))
      throw Obstacle{kFallsBehind};
  }
  return most;
}

int64_t FrameFlow::lag_of(const Frames& frames) const {
  int64_t lag = 0;
  for (int64_t inputs = 1, last = regular_after(frames); inputs <= last; ++inputs)
    if (const int64_t whole = length_at(frames.length, inputs); whole > frames.settled(inputs))
      lag = std::max(lag, std::max(frames.settled.gate, frames.settled.steps.first_reaching(whole)) - inputs);
  return lag;
}

// Frames that only the signal's end settles are often cut off again, as those of a convolution's padding are.
void FrameFlow::find_flushes(const Region& body) {
  std::unordered_set<Value> wanted;
  const auto want_operands = [&](const Node* node) { wanted.insert(operands_[node].begin(), operands_[node].end()); };
  for (std::optional<Frames>& output : plan_.outputs) {
    const int64_t lag = output ? lag_of(*output) : 0;
    plan_.delay = std::max(plan_.delay, lag);
    if (lag > 0) output->flushes = true, want_operands(nullptr);
  }
  for (const Node* node : body.nodes | std::views::reverse) {
    Step& step = plan_.steps.at(node);
    const auto is_wanted = [&](Value result) { return wanted.contains(result) || !plan_.timed.contains(result); };
    if (!std::ranges::any_of(node->results, is_wanted)) continue;
    const int64_t lag = step.frames ? lag_of(*step.frames) : 0;
    if (lag > 0 || !step.frames) want_operands(node);
    if (lag == 0) continue;
    step.frames->flushes = true;
    for (const Value result : node->results)
      if (const auto found = plan_.timed.find(result); found != plan_.timed.end()) found->second.frames = step.frames;
  }
}

}  // namespace pliant::stateful
