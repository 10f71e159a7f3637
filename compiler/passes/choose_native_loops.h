#pragma once

#include "compiler/ir/ir.h"

namespace pliant {

// Why a loop is better left as bytecode, or nothing if it is worth machine code.
std::optional<std::string_view> reason_for_bytecode(const Node& loop);

}  // namespace pliant
