#pragma once

#include "vm/platform/target.h"

namespace pliant::codegen {

// The shape of the vector code to emit. Any style is right on any target; one is fastest on each.
struct VectorStyle {
  int lanes;         // A power of two: the f32 values in a register.
  bool cheap_masks;  // Whether masked loads and stores are quick for every element type.
};

VectorStyle style_for(Target target);

}  // namespace pliant::codegen
