#pragma once

#include <string>

#include "vm/program/program.h"

namespace pliant {

// The bytecode of a verified program, one instruction to a line.
std::string disassemble(const Program& program);

// What listings and profiles call the kernel at position `number` of its program.
std::string kernel_label(const Kernel& kernel, size_t number);

}  // namespace pliant
