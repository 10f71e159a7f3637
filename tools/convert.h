#pragma once

#include "vm/program/signature.h"

namespace pliant::tools {

// Gives `value` the port's element type and says so, if its own is another kind of number that converts: a float to
// f32 or f64, and an integer to those or to another integer. Floats are rounded. Throws an input error for a finite
// float that would not stay so, and for an integer that would change.
void convert_for(const Port& port, Datum& value);

}  // namespace pliant::tools
