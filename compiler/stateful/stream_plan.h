#pragma once

#include <set>
#include <unordered_map>

#include "compiler/stateful/attention_band.h"
#include "compiler/stateful/frame_count.h"
#include "compiler/stateful/timeline.h"

// What the proof finds out about a model, and what is needed to build the model for chunks. Its formulas are those of
// Timeline::simplified.
namespace pliant::stateful {

// The frames of a value, or the trips of a loop.
struct Frames {
  Dim length;            // How many the whole signal has.
  FrameCount settled;    // A call computes those that its chunk settles.
  bool flushes = false;  // The signal's last call also computes the rest, since there may be some and they are needed.
};

// A value with a time axis. That axis may join time with others, as (outer * length + frame) * inner + row.
struct Timed {
  int64_t axis = 0;
  Dim size;
  Dim outer = 1, inner = 1;
  std::optional<Frames> frames;  // Only a uniform value can do without.
  bool is_uniform = false;       // A map that is the same all along the axis, so it can be made in any size.

  int64_t history = 0;  // The frames of earlier calls that some node may still read.
  bool keeps_all = false;

  bool is_joined() const { return outer != 1 || inner != 1; }
};

// A position on a time axis, taken apart.
struct Place {
  Dim outer, frame, row;
};
Place place_in(const Timed& value, const Dim& position, const Timeline& time);

// How a node of the model's body is computed for a chunk.
struct Step {
  enum class Kind : uint8_t {
    untimed,        // As it is. It may read the last frames.
    closing_check,  // A condition on the whole signal.
    reduction,      // Over all frames. Only such a check, or the output of a named pair, may use it.
    map,
    rows,  // It treats each frame alone, and does not know which one that is.
    reshape,
    convolve,
    cumulative,
    attention,
    loop,
  };

  Kind kind = Kind::untimed;
  std::optional<Frames> frames;
  Dim index;  // The index or the counter that runs over the frames, if the node has one.
  Band band;
};

struct StreamPlan {
  std::unordered_map<Value, Timed> timed;
  std::unordered_map<const Node*, Step> steps;
  std::vector<std::optional<Frames>> outputs;
  // Which nodes read the history of which values. No node stands for the outputs.
  std::set<std::pair<const Node*, uint32_t>> looks_back;
  // The inputs of the named pairs whose outputs follow from the frames.
  std::set<uint32_t> held_inputs;
  int64_t delay = 0;
  // Each chunk that is not empty can be run as a whole signal, if only the loops over time resume where they stopped.
  bool is_stepwise = true;
};

}  // namespace pliant::stateful
