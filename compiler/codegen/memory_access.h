#pragma once

#include "compiler/codegen/lanes.h"
#include "compiler/codegen/vector_style.h"

namespace pliant::codegen {

// The elements that one step touches.
struct Access {
  Value address;
  LaneValue index;
  DType type;
  LaneGroup group;
  VectorStyle style;
};

// A load gives a scalar if all its operands are uniform. None touches memory outside the lowest and highest elements
// that active lanes ask for.
Value emit_load(const Access& access);
// The load that is `own` elements after `lowest`, where loads up to `last` elements after it run too. If these lie
// between each other's elements, all read the same vectors.
std::optional<Value> emit_interleaved_load(const Access& lowest, int own, int last);
Value emit_load_if(const Access& access, const LaneValue& guard);
void emit_store(const Access& access, const LaneValue& value);

}  // namespace pliant::codegen
