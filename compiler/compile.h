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

struct PassOptions {
  bool optimize = true;  // Off, only the passes that the emitter needs are run.
  std::span<const std::string> skipped;
};

Placements run_passes(Module& module, const PassOptions& options);

// The passes, then bytecode, then machine code for `targets`.
Program compile(Module& module, std::span<const Target> targets, const PassOptions& options = {});

// Gives the kernels machine code for those of `targets` that they have none for.
void add_machine_code(Program& program, std::span<const Target> targets);

}  // namespace pliant
