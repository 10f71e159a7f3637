#include "compiler/stateful/frame_reads.h"

#include <algorithm>

namespace pliant::stateful {

Dim FrameReads::in_frames(const Dim& simple) const {
  return substitute(simple, [&](const Atom& leaf) {
    return leaf.self == index_ ? time_.frame() : key_ && leaf.self == key_->index ? key_->position : leaf.self;
  });
}

Dim FrameReads::open_ended(const Dim& dim, const Dim& guard) {
  std::vector<Timeline::Bound> found;
  const Dim open = time_.open_ended(dim, found);
  for (const Timeline::Bound& bound : found) bounds.push_back({bound, guard});
  return open;
}

void FrameReads::add_value(const Dim& dim) {
  const Dim own = in_frames(time_.simplified(dim));
  if (!index_) {
    uses_length |= time_.varies(own);
    return;
  }
  uses_position |= own.mentions(time_.frame().as_atom()) || time_.varies(own);
  if (time_.varies(open_ended(own, 1))) throw Obstacle{kUsesLength};
}

// What is known to be necessary for `condition`.
Dim FrameReads::guard_of(const Expr& condition, bool is_end_far) {
  if (condition->operation == Operation::bit_and)
    return both(guard_of(condition->operands[0], is_end_far), guard_of(condition->operands[1], is_end_far));
  const Dim exact = in_frames(time_.simplified(as_dim(condition).value_or(1)));
  if (!is_end_far) return exact;
  const Dim open = open_ended(exact, 1);
  return time_.varies(open) ? 1 : open;
}

void FrameReads::add(const Expr& body) {
  std::vector<Expr> pending{body};
  std::unordered_set<const ExprNode*> seen;
  while (!pending.empty()) {
    const Expr part = pending.back();
    pending.pop_back();
    if (!seen.insert(part.get()).second) continue;
    if (const std::optional<Dim> formula = part.dim() || is_comparison(part->operation) ? as_dim(part) : std::nullopt) {
      add_value(*formula);
      continue;
    }
    if (is_reduction(part->operation) && time_.varies(part->dim.as_atom()->operands[0]))
      throw Obstacle{"reduces over time"};
    const auto found = is_load(part) ? plan_.timed.find(part->tensor) : plan_.timed.end();
    if (found != plan_.timed.end()) add_load(part, found->second);
    for (int64_t i = 0; i < std::ssize(part->operands); ++i)
      if (found == plan_.timed.end() || i != found->second.axis) pending.push_back(part->operands[i]);
  }
}

void FrameReads::add_load(const Expr& load, const Timed& from) {
  const std::optional<Dim> position = load->operands[from.axis].dim();
  if (!position) throw Obstacle{"picks steps by numbers that come from data, or from a ratio of lengths"};
  if (!from.frames) throw Obstacle{kMixesSteps};
  const Place place = place_in(from, time_.simplified(*position), time_);
  add_value(place.outer), add_value(place.row);
  const Dim frame = in_frames(place.frame);
  if (!index_) return add_last_frames(load->tensor, frame - from.frames->length);

  const Atom *own = time_.frame().as_atom(), *length = time_.length().as_atom();
  const bool is_guarded = load->operation == Operation::load_if;
  const Dim guard = is_guarded ? guard_of(load->operands.back(), true) : 1;
  Read read{load->tensor, guard == 0 ? 0 : open_ended(frame, guard), guard};
  if (read.position != frame) read.at_end = frame;
  if (read.at_end && is_guarded) read.guard_at_end = guard_of(load->operands.back(), false);
  read.keeps_all = key_ && key_->keeps_all && place.frame.mentions(key_->index.as_atom());
  if (read.position.mentions(length)) {
    const bool falls = coefficient_of(read.position, own).value_or(0).range().high < 0;
    if (falls) throw Obstacle{"runs backward in time, as reverse and bidirectional layers do"};
    const Range first = range_with(read.position, {{length, {kMostFrames, kMostFrames}}, {own, {0, 0}}});
    throw Obstacle{first.low > -kMostFrames / 16 && first.high < kMostFrames / 16 ? kPadsByLength : kLooksAhead};
  }
  if (from.outer != 1 && load->operation == Operation::load && !key_) {
    // The position was taken apart by its form, which is right only if it stays within one run of frames.
    const LeafRange some_length{length, {kMostFrames, kMostFrames}};
    const Range reached = range_with(frame, {some_length, {own, {0, range_with(length_, {some_length}).low - 1}}});
    if (reached.low < 0 || reached.high >= range_with(from.frames->length, {some_length}).low)
      throw Obstacle{kMixesSteps};
  }
  reads.push_back(read);
}

void FrameReads::add_last_frames(Value tensor, const Dim& from_end) {
  if (time_.varies(from_end) || from_end.range().low < -kMostFrames) throw Obstacle{kPicksStep};
  last_frames.emplace_back(tensor, -from_end.range().low);
}

void FrameReads::add(const Node& node) try {
  if (node.op == Op::check && node.guards_overflow) return;
  if (node.op == Op::check && index_ && open_ended(in_frames(time_.simplified(node.dims[0])), 1) == 0)
    throw Obstacle{"makes a check that no long signal passes"};
  const auto is_timed = [&](Value value) { return plan_.timed.contains(value); };
  if (std::ranges::any_of(std::span(node.operands).first(direct_operands(node)), is_timed))
    throw Obstacle{"takes all the steps at once"};
  if (draws_random_numbers(node)) throw Obstacle{"draws other numbers for each chunk"};
  if (node.op == Op::loop && time_.varies(node.dims[0]))
    throw Obstacle{"loops over time inside a branch or another loop"};
  for (const Dim& dim : std::span(node.dims).first(node.op == Op::check ? 1 : node.dims.size())) add_value(dim);
  for (const Value result : node.results) {
    const auto moves = [&](const Dim& size) { return index_ && size.mentions(index_->as_atom()); };
    if (!time_.varying_axes(result).empty() || std::ranges::any_of(result.type().shape, moves))
      throw Obstacle{node.parent->owner || !node.regions.empty()
                         ? "works on all the steps inside a branch, a loop or a call"
                         : "gives all the steps at once"};
  }
  for (const Expr& body : node.body) add(body);
  for (const Region* region : node.regions) add(*region);
} catch (const Obstacle& obstacle) {
  throw Obstacle{obstacle.reason, obstacle.source.value_or(node.source)};
}

void FrameReads::add(const Region& region) {
  for (const Node* node : region.nodes) add(*node);
  add_value(region.proceed);
  for (const Value value : region.yields)
    if (plan_.timed.contains(value)) throw Obstacle{"passes all the steps through a branch or a loop"};
}

}  // namespace pliant::stateful
