#pragma once

#include "vm/program/signature.h"

namespace pliant {

// The position of the output called `name`. The error lists the real outputs.
size_t find_output(std::span<const Port> outputs, std::string_view name);

}  // namespace pliant
