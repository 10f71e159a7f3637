// Where the interpreter pauses, so that several runs can make one call.
#include <algorithm>

#include "vm/program/opcodes.h"
#include "vm/run/costs.h"
#include "vm/run/interpreter.h"

namespace pliant {
namespace {

// Reading fewer weights again costs less than a pause, or than running a loop's bytecode in place of its machine code.
constexpr int64_t kWeightsWorthAPause = 8 << 10, kWeightsWorthBytecode = 32 << 10;

}  // namespace

bool Interpreter::pauses_to_share(const KernelCall& call, const uint32_t* fields) {
  const BoundKernel& kernel = kernels_[call.kernel];
  if (call.cost >= kCostWorthAThread / 2 ||
      kernel.sharing->weights_saved(call.arguments, kernel.state) < kWeightsWorthAPause)
    return false;
  if (--steps_to_poll_ < 0 || call.cost >= kCostWorthAPoll) poll();
  const uint32_t count = fields[4];
  paused_arguments_.assign(call.arguments, call.arguments + count);
  pause_at(fields + 5 + count);
  pause_.kernel = &kernel;
  pause_.arguments = paused_arguments_.data();
  pause_.range = call.range;
  pause_.cost = call.cost;
  paused_site_ = call.site;
  return true;
}

void Interpreter::pause_at(const uint32_t* next) {
  pause_ = {.place = next};
  for (const Block& block : frames_[0]->blocks) pause_.held_bytes += block.capacity;
}

// `fields` are those of a `native` instruction of the current function.
bool Interpreter::loop_has_calls_to_share(const uint32_t* fields) {
  loops_with_calls_to_share_.resize(executable_.kernels().size());
  std::optional<bool>& known = loops_with_calls_to_share_[fields[0]];
  if (known) return *known;

  const Function& function = *frames_[depth_]->function;
  known = false;
  for (size_t position = fields + 3 - function.code.data(); position < fields[2] && !*known;) {
    const Instruction instruction = decode(function.code, position);
    position = instruction.next;
    if (instruction.opcode != Opcode::kernel) continue;
    const BoundKernel& kernel = kernels_[instruction.operands[0].words[0]];
    if (!kernel.sharing) continue;
    // A size that is not known yet is most often that of a batch of 1.
    Slot arguments[kMaxKernelArguments];
    std::ranges::transform(instruction.operands[4].words, arguments, [&](uint32_t number) {
      return Slot{.integer = number < function.integers.size() ? function.integers[number] : 1};
    });
    known = kernel.sharing->weights_saved(arguments, kernel.state) >= kWeightsWorthBytecode;
  }
  return *known;
}

}  // namespace pliant
