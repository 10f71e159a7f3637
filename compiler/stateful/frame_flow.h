#pragma once

#include <map>

#include "compiler/stateful/frame_reads.h"
#include "compiler/stateful/reach.h"

namespace pliant::stateful {

// Works out, from what each node reads, when its frames are settled and what history that takes. Its methods throw an
// Obstacle.
class FrameFlow {
 public:
  FrameFlow(Timeline& time, StreamPlan& plan) : time_(time), plan_(plan) {}

  // The frames of something that reads nothing, and has this many in the whole signal.
  Frames all_of(const Dim& length);
  // The frames of `node`, or of an output if that is null. Frames that no input reaches wait for the first chunk,
  // unless they are zeros, which a history starts with anyway.
  Frames settle(const Node* node, const Dim& length, const FrameReads& reads, bool starts_with_zeros = false);
  // For a node whose frames are known to be settled as soon as those of `operand` are.
  void follow(const Node* node, Value operand) { operands_[node].push_back(operand); }
  void keep_last_frames(const Node& node, const FrameReads& reads);

  // Sets the plan's delay, and which frames flush. It comes last.
  void find_flushes(const Region& body);

 private:
  std::shared_ptr<const Reach> reach_of(const Dim& position, const Dim& guard);
  void keep(const Node* node, Value tensor, int64_t history);
  int64_t history_at_end(const FrameReads::Read& read, const Frames& reader) const;
  int64_t length_at(const Dim& length, int64_t inputs) const;
  int64_t regular_after(const Frames& frames) const;
  int64_t lag_of(const Frames& frames) const;

  Timeline& time_;
  StreamPlan& plan_;
  std::unordered_map<Dim, std::optional<FrameCount>> counts_;
  std::unordered_map<Dim, std::unordered_map<Dim, std::shared_ptr<const Reach>>> reaches_;
  std::unordered_map<const Node*, Values> operands_;
};

}  // namespace pliant::stateful
