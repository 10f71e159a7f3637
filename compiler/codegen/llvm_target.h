#pragma once

#include <cstdint>

#include "vm/platform/target.h"

namespace llvm {
class Function;
class TargetMachine;
}  // namespace llvm

// All that the back end knows of any one architecture, together with style_for.
namespace pliant::codegen {

// This thread's machine for one of the shipped targets.
llvm::TargetMachine& machine_for(Target target);

void add_target_attributes(llvm::Function& function);

// Applies an ELF relocation of `type` to the instruction at `place`, which is `distance` bytes before what it refers
// to.
void apply_relocation(uint32_t type, uint8_t* place, int64_t distance);

}  // namespace pliant::codegen
