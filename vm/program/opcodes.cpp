#include "vm/program/opcodes.h"

#include "vm/core/error.h"

namespace pliant {

static_assert([] {
  for (size_t number = 0; number < kOpcodes.size(); ++number)
    if (static_cast<size_t>(kOpcodes[number].opcode) != number) return false;
  return true;
}());

Instruction decode(std::span<const uint32_t> code, size_t position) {
  const auto take = [&](size_t count) {
    if (count > code.size() - position) throw Error(ErrorCode::file, "the instruction is cut short");
    position += count;
    return code.subspan(position - count, count);
  };
  const uint32_t number = take(1)[0];
  if (number >= kOpcodes.size()) throw Error(ErrorCode::file, "opcode {} is unknown to this version", number);

  Instruction instruction{.opcode = kOpcodes[number].opcode};
  for (size_t i = 0; const Field field : kOpcodes[number].fields)
    if (field != Field::none) instruction.operands[i++] = {field, take(is_list(field) ? take(1)[0] : 1)};
  instruction.next = position;
  return instruction;
}

}  // namespace pliant
