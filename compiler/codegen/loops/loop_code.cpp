#include "compiler/codegen/loops/loop_code.h"

#include "compiler/codegen/loops/small_matmul.h"

namespace pliant::codegen {
namespace {

// A kernel that costs more may be worth several threads, or may have to be stopped.
constexpr int64_t kMostInlinedCost = 200'000;

}  // namespace

LoopCode::LoopCode(const Program& program, const Function& function, std::span<const RegisterFacts> registers,
                   const Instruction& native)
    : program(program), function(function), registers(registers), begin(native.next), end(word(native, 2)) {
  for (uint32_t position = begin; position < end;) {
    const Instruction& call = instructions[position] = decode(function.code, position);
    position = call.next;
    if (call.opcode != Opcode::kernel || inlining_limit(call) >= registers[word(call, 3)].high) continue;
    for (const uint32_t argument : call.operands[4].words)
      if (registers[argument].local) shared_.insert(*registers[argument].local);
  }
}

std::optional<int64_t> LoopCode::constant(uint32_t number) const {
  return number < function.integers.size() ? std::optional(function.integers[number]) : std::nullopt;
}

std::optional<int64_t> LoopCode::inlining_limit(const Instruction& call) const {
  const Kernel& kernel = program.kernels[word(call, 0)];
  std::vector<std::optional<int64_t>> known;
  for (const uint32_t argument : call.operands[4].words) known.push_back(constant(argument));
  const std::optional<int64_t> limit = kernel.name.empty() ? kMostInlinedCost : small_matmul_limit(kernel.name, known);
  return limit >= registers[word(call, 3)].low ? limit : std::nullopt;
}

}  // namespace pliant::codegen
