#pragma once

#include <unordered_set>

#include "compiler/stateful/stream_plan.h"

namespace pliant::stateful {

// Why a node cannot stream. The proof turns it into an error.
struct Obstacle {
  std::string_view reason;
  std::optional<SourceId> source;  // Absent for the node that is being looked at.
};

inline constexpr std::string_view kMixesSteps = "mixes the steps of time in a way that no window describes";
inline constexpr std::string_view kUsesLength = "uses the length as a value, as a mean over time does";
inline constexpr std::string_view kLooksAhead = "gives each step something from the last step, which is still to come";
inline constexpr std::string_view kPadsByLength =
    "pads its start by an amount that depends on the length, as SAME padding with a stride does";
inline constexpr std::string_view kPicksStep = "picks a step by its number, and only the last ones can be picked";

// What a node reads of the values that have a time axis, in terms of Timeline::frame. Its methods throw an Obstacle.
class FrameReads {
 public:
  struct Read {
    Value tensor;
    Dim position, guard = 1;    // While the end of the signal is far away.
    std::optional<Dim> at_end;  // The position in terms of the length, if it may be another one near the end.
    Dim guard_at_end = 1;
    bool keeps_all = false;  // It reads all the frames before that position too.
  };
  struct GuardedBound {
    Timeline::Bound bound;
    Dim guard;
  };

  // For a node without frames, which may read only the last few of others.
  FrameReads(Timeline& time, const StreamPlan& plan) : time_(time), plan_(plan) {}
  // For one whose `index` runs over `length` frames.
  FrameReads(Timeline& time, const StreamPlan& plan, const Dim& index, const Dim& length)
      : time_(time), plan_(plan), index_(index), length_(length) {}

  // The index `key` stands for `position`, and for all earlier ones too if `keeps_all`.
  void set_key(const Dim& key, const Dim& position, bool keeps_all) { key_ = {key, position, keeps_all}; }

  void add(const Expr& body);
  // A node inside the one in question, or that node if it has no frames.
  void add(const Node& node);
  void add(const Region& region);

  std::vector<Read> reads;
  std::vector<GuardedBound> bounds;
  std::vector<std::pair<Value, int64_t>> last_frames;  // How many of each.
  bool uses_position = false;
  bool uses_length = false;  // Only a node without frames gets away with that.

 private:
  struct Key {
    Dim index, position;
    bool keeps_all = false;
  };

  Dim in_frames(const Dim& simple) const;
  Dim open_ended(const Dim& dim, const Dim& guard);
  void add_value(const Dim& dim);
  Dim guard_of(const Expr& condition, bool is_end_far);
  void add_load(const Expr& load, const Timed& from);
  void add_last_frames(Value tensor, const Dim& from_end);

  Timeline& time_;
  const StreamPlan& plan_;
  std::optional<Dim> index_;
  Dim length_;
  std::optional<Key> key_;
};

}  // namespace pliant::stateful
