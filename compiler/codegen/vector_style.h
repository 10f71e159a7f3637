#pragma once

#include "vm/platform/target.h"

namespace pliant::codegen {

// Which masked loads and stores are quick.
enum class Masks : uint8_t { none, wide_loads, all };

// The shape of the vector code to emit. Any style is right on any target; one is fastest on each.
struct VectorStyle {
  int lanes;  // A power of two: the f32 values in a vector.
  Masks masks;
};

VectorStyle style_for(Target target);

}  // namespace pliant::codegen
