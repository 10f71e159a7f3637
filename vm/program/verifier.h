#pragma once

#include "vm/program/program.h"

namespace pliant {

// Throws a file error unless every index in `program` is in range, every jump lands on an instruction, and no
// function runs off its end. Addresses are values, so what bytecode does with them is trusted like machine code.
void verify(const Program& program);

}  // namespace pliant
