#pragma once

#include <memory>

#include "compiler/stateful/frame_count.h"

namespace pliant::stateful {

// Which frames of an operand each frame of a node reads.
class Reach {
 public:
  enum class Course : uint8_t {
    advances,
    ends,       // Only the first few frames read anything, or none does.
    stays,      // All read the same frames, or ever earlier ones.
    irregular,  // Nothing is known.
  };

  // Frame `frame` reads `position` where `guard` holds. Their other leaves take all their values.
  Reach(const Dim& position, const Dim& guard, const Atom* frame);

  Course course() const { return course_; }
  bool is_the_same_from_the_start() const { return opening_.empty(); }

  // How many frames read only what is `available`, leaving aside the first few. It must advance.
  Staircase frames_within(const Staircase& available) const;
  // The input frames that `count` has to wait for, so that those first few read only what is `available` too.
  int64_t wait_of_opening(const Staircase& count, const Staircase& available) const;
  // The most frames of the `operand` that are settled at some moment, and still to be read by the `reader`. Nothing if
  // they pile up.
  std::optional<int64_t> history(const FrameCount& reader, const FrameCount& operand) const;

 private:
  Course course_ = Course::irregular;
  std::vector<Range> opening_;  // For the frames before the pattern starts. Empty ranges for those that read nothing.
  Staircase lowest_, highest_;  // Of all later frames, and of all earlier ones.
};

// That a node's frames can be computed only as far as they reach into what is `available`.
struct Need {
  std::shared_ptr<const Reach> reach;
  FrameCount available;
};

// The part of `count` that meets all the needs. Nothing if it would fall ever further behind.
std::optional<FrameCount> limited_by(FrameCount count, std::span<const Need> needs);

}  // namespace pliant::stateful
