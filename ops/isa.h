#pragma once

#include <string_view>

#include "vm/program/kernel.h"

namespace pliant {

// The best instruction set that this CPU and its operating system support.
Isa supported_isa();

// supported_isa(), lowered by the environment variable PLIANT_ISA (portable, avx2 or avx512), which is read once.
// Throws a usage error for any other value.
Isa active_isa();

std::string_view format_as(Isa isa);

}  // namespace pliant
