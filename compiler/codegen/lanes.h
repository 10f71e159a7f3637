#pragma once

#include "compiler/codegen/function.h"
#include "vm/program/kernel_description.h"

namespace pliant::codegen {

// What a step gives for the iterations that run side by side. It is uniform (one scalar for all), linear
// (value + lane * stride, both i64 scalars) or varying (a vector).
struct LaneValue {
  Value value;
  Value stride;

  // Scalar shortcuts for a varying bool, where they are cheap: if `surely_all` holds, so does every active lane, and
  // unless `maybe_any` holds, none does.
  Value surely_all;
  Value maybe_any;

  bool is_linear() const { return static_cast<bool>(stride); }
  bool is_varying() const { return value.lanes() > 1; }
  bool is_uniform() const { return !is_linear() && !is_varying(); }
};

// The iterations that run side by side: the first `count` lanes, at least one, of vectors with `width` lanes.
struct LaneGroup {
  int width = 1;
  Value count;

  Value active() const;
  // A scalar if `lanes` is uniform, else a vector.
  Value plain(const LaneValue& lanes) const;
  Value vector(const LaneValue& lanes) const { return splat(plain(lanes), width); }
};

// The result of `step` in linear form, or nothing if it has none.
std::optional<LaneValue> linear_result(const Step& step, std::span<const LaneValue> operands);

// Gives `result`, a varying bool, the shortcuts that follow from its operands.
void add_shortcuts(LaneValue& result, Operation operation, std::span<const LaneValue> operands, const LaneGroup& group);

}  // namespace pliant::codegen
