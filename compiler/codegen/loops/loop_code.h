#pragma once

#include <map>
#include <set>

#include "compiler/codegen/loops/registers.h"

namespace pliant::codegen {

// The bytecode that one `native` instruction stands for, and what its machine code will do by itself.
class LoopCode {
 public:
  LoopCode(const Program& program, const Function& function, std::span<const RegisterFacts> registers,
           const Instruction& native);

  const Program& program;
  const Function& function;
  const std::span<const RegisterFacts> registers;
  const uint32_t begin, end;
  std::map<uint32_t, Instruction> instructions;  // By position.

  bool holds(uint32_t position) const { return position >= begin && position < end; }
  std::optional<int64_t> constant(uint32_t number) const;
  // The highest cost at which a `kernel` instruction is inlined, or nothing if it never is.
  std::optional<int64_t> inlining_limit(const Instruction& call) const;
  // Whether a register points into a local that is kept in the loop's own frame, and not in planned memory.
  bool is_private(uint32_t number) const {
    return registers[number].local && private_.contains(*registers[number].local);
  }

 private:
  std::set<uint32_t> private_;
};

}  // namespace pliant::codegen
