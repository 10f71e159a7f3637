#pragma once

#include "vm/program/kernel.h"

namespace pliant::codegen {

// The shape of the vector code to emit. Any style is right on any instruction set; one is fastest on each.
struct VectorStyle {
  int lanes;         // A power of two: the f32 values in a register.
  bool cheap_masks;  // Whether masked loads and stores are quick for every element type.
};

inline VectorStyle style_for(Isa isa) { return isa == Isa::avx512 ? VectorStyle{16, true} : VectorStyle{8, false}; }

}  // namespace pliant::codegen
