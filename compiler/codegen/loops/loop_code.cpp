#include "compiler/codegen/loops/loop_code.h"

#include "compiler/codegen/loops/small_matmul.h"

namespace pliant::codegen {
namespace {

// A kernel that costs more may be worth several threads, or may have to be stopped.
constexpr int64_t kMostInlinedCost = 200'000;
// More would only go to the stack, which may be small, and take LLVM long to place.
constexpr int64_t kMostPrivateBytes = 4096;

}  // namespace

LoopCode::LoopCode(const Program& program, const Function& function, std::span<const RegisterFacts> registers,
                   const Instruction& native)
    : program(program), function(function), registers(registers), begin(native.next), end(word(native, 2)) {
  std::set<uint32_t> shared;  // The locals that the interpreter's kernels may use.
  std::set<std::pair<int64_t, uint32_t>> by_size;
  for (uint32_t position = begin; position < end;) {
    const Instruction& instruction = instructions[position] = decode(function.code, position);
    position = instruction.next;
    const bool may_be_called =
        instruction.opcode == Opcode::kernel && inlining_limit(instruction) < registers[word(instruction, 3)].high;
    for (const auto& [field, words] : instruction.operands) {
      for (const uint32_t number : names_registers(field) ? words : std::span<const uint32_t>()) {
        const std::optional<uint32_t> local = registers[number].local;
        if (!local) continue;
        if (may_be_called) shared.insert(*local);
        by_size.emplace(registers[word(decode(function.code, registers[*local].definition), 2)].high, *local);
      }
    }
  }
  for (int64_t room = kMostPrivateBytes; const auto& [bytes, local] : by_size) {
    if (shared.contains(local) || bytes > room) continue;
    private_.insert(local);
    room -= bytes;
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
