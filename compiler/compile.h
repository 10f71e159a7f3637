#pragma once

#include <span>

#include "compiler/emit/placement.h"
#include "compiler/ir/ir.h"
#include "vm/program/program.h"

namespace pliant {

struct Pass {
  std::string_view name;
  void (*run)(Module&);
};

// Throws a usage error if there is none of that name.
const Pass& find_pass(std::string_view name);

// Runs the passes in order. Without `optimize`, only those that the emitter needs.
Placements run_passes(Module& module, bool optimize);

// The passes, then bytecode, then machine code for `targets`.
Program compile(Module& module, std::span<const Target> targets, bool optimize = true);

}  // namespace pliant
