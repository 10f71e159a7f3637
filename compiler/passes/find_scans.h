#pragma once

#include "compiler/ir/ir.h"

namespace pliant {

// Turns a carried value into a scan if each trip only adds one slice to it, by appending or by assigning at its
// counter, and nothing in the loop reads it. That is how Python's loops collect their results.
void find_scans(Module& module);

}  // namespace pliant
