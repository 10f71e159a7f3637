#pragma once

#include <string>

#include "vm/program.h"

namespace pliant {

// The bytecode of a verified program, one instruction to a line.
std::string disassemble(const Program& program);

}  // namespace pliant
