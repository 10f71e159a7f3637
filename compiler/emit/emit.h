#pragma once

#include "compiler/emit/placement.h"
#include "vm/program/program.h"

namespace pliant {

// The module as bytecode and kernel descriptions, with no machine code yet.
Program emit(Module& module, const Placements& placements);

}  // namespace pliant
