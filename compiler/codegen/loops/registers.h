#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "vm/core/arithmetic.h"
#include "vm/program/opcodes.h"
#include "vm/program/program.h"

namespace pliant::codegen {

// What holds for a register throughout its function.
struct RegisterFacts {
  int writes = 0;
  uint32_t definition = 0;  // The position of the instruction that writes it, or of one of them.
  uint32_t first_mention = std::numeric_limits<uint32_t>::max(), last_mention = 0;
  int64_t low = saturating::kMin, high = saturating::kMax;
  bool is_address = false;
  std::optional<uint32_t> local;  // The result of the `local` instruction whose bytes it points at.

  // An address cannot overflow and still be used, so it may wrap around.
  bool may_saturate() const { return !is_address && (low == saturating::kMin || high == saturating::kMax); }
};

std::vector<RegisterFacts> analyze_registers(const Function& function);

inline uint32_t word(const Instruction& instruction, size_t field) { return instruction.operands[field].words[0]; }
inline bool names_registers(Field field) { return field == Field::def || field == Field::use || field == Field::uses; }

}  // namespace pliant::codegen
