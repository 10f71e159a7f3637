#include "compiler/codegen/loops/frame.h"

#include <algorithm>

#include "compiler/codegen/arithmetic.h"
#include "vm/core/error.h"

namespace pliant::codegen {
namespace {

// Computing an address again tells LLVM how far it is from its neighbours.
constexpr int kMostRecomputed = 4;

bool is_sum(Opcode opcode) { return opcode == Opcode::add || opcode == Opcode::sub || opcode == Opcode::mul_add; }

}  // namespace

LoopFrame::LoopFrame(const LoopCode& code, Value slots) : code_(code), slots_(slots) {
  for (const auto& [position, instruction] : code.instructions) {
    for (const auto& [field, words] : instruction.operands) {
      for (const uint32_t number : names_registers(field) ? words : std::span<const uint32_t>()) {
        const RegisterFacts& facts = code.registers[number];
        if (field == Field::def && (facts.writes > 1 || facts.last_mention >= code.end)) {
          ensure(!facts.local, "a local's address is in a register that never changes");
          if (!variables_.contains(number)) variables_.try_emplace(number, read(slot(number)));
        } else if (facts.writes == 0 || !code.holds(facts.definition)) {
          fetch(number, 0);
        }
      }
    }
  }
}

// A loop that goes on after a pause finds its own registers changed.
bool LoopFrame::is_repeatable(const Instruction& definition) const {
  return std::ranges::none_of(definition.operands, [&](const auto& operand) {
    if (operand.field != Field::use) return false;
    const RegisterFacts& facts = code_.registers[operand.words[0]];
    return facts.writes > 1 && facts.is_address;
  });
}

void LoopFrame::fetch(uint32_t number, int depth) {
  if (values_.contains(number)) return;
  const RegisterFacts& facts = code_.registers[number];
  const Instruction definition = facts.writes == 1 ? decode(code_.function.code, facts.definition) : Instruction{};
  const bool is_private = code_.is_private(number);
  if (const std::optional<int64_t> constant = code_.constant(number)) {
    values_[number] = like(slots_, *constant);
  } else if (is_private || (is_sum(definition.opcode) && depth < kMostRecomputed && !facts.may_saturate() &&
                            is_repeatable(definition))) {
    for (const auto& [field, words] : definition.operands)
      if (field == Field::use) fetch(words[0], depth + 1);
    ensure(compute(definition), "an address in a local is a sum");
    if (definition.opcode == Opcode::local) copy_bytes(get(number), locals_.at(number).home, locals_.at(number).bytes);
  } else {
    values_[number] = read(slot(number));
  }
}

Value LoopFrame::held(uint32_t number) const {
  const auto variable = variables_.find(number);
  return variable != variables_.end() ? variable->second.get() : values_.at(number);
}

Value LoopFrame::get(uint32_t number) const {
  return code_.is_private(number) ? advanced(locals_.at(*code_.registers[number].local).own, held(number))
                                  : held(number);
}

void LoopFrame::set(uint32_t number, Value value) {
  if (const auto variable = variables_.find(number); variable != variables_.end()) return variable->second.set(value);
  values_[number] = value;
}

// Register `a` plus `b`, where an address, if there is one, is in `a`.
Value LoopFrame::sum(uint32_t result, uint32_t a, Value b) const {
  if (code_.registers[a].is_address && !code_.is_private(a)) return advanced(held(a), b);
  return code_.registers[result].may_saturate() ? saturating_add(held(a), b) : held(a) + b;
}

std::optional<Value> LoopFrame::result_of(const Instruction& instruction) const {
  const auto at = [&](size_t field) { return word(instruction, field); };
  const auto x = [&](size_t field) { return held(at(field)); };
  const auto saturates = [&] { return code_.registers[at(0)].may_saturate(); };
  const auto product = [&] { return saturates() ? saturating_mul(x(1), x(2)) : x(1) * x(2); };
  const auto as_kernels_do = [&](Operation operation) {
    return convert(emit_arithmetic(operation, DType::i64, Values{x(1), x(2)}), DType::i64);
  };
  switch (instruction.opcode) {
    case Opcode::local:
    case Opcode::move: return x(1);
    case Opcode::add: return code_.registers[at(2)].is_address ? sum(at(0), at(2), x(1)) : sum(at(0), at(1), x(2));
    case Opcode::sub: return saturates() ? saturating_sub(x(1), x(2)) : sum(at(0), at(1), -x(2));
    case Opcode::mul: return product();
    case Opcode::mul_add: return sum(at(0), at(3), product());
    case Opcode::floor_div:
      return select(x(2) == -1, saturating_sub(like(slots_, 0), x(1)), as_kernels_do(Operation::floor_div));
    case Opcode::min: return as_kernels_do(Operation::min);
    case Opcode::max: return as_kernels_do(Operation::max);
    case Opcode::equal: return as_kernels_do(Operation::equal);
    case Opcode::less_equal: return as_kernels_do(Operation::less_equal);
    case Opcode::select: return select(x(1) != 0, x(2), x(3));
    default: return std::nullopt;
  }
}

void LoopFrame::declare(const Instruction& local) {
  const int64_t bytes = code_.constant(word(local, 2)).value();
  locals_[word(local, 0)] = {.own = stack_bytes(slots_, bytes), .home = held(word(local, 1)), .bytes = bytes};
  set(word(local, 0), like(slots_, 0));
}

bool LoopFrame::compute(const Instruction& instruction) {
  if (instruction.opcode == Opcode::local && code_.is_private(word(instruction, 0))) {
    declare(instruction);
    return true;
  }
  const std::optional<Value> result = result_of(instruction);
  if (result) set(word(instruction, 0), *result);
  return result.has_value();
}

void LoopFrame::hand_over_operands(const Instruction& instruction) const {
  for (const auto& [field, words] : instruction.operands) {
    for (const uint32_t number : field == Field::use || field == Field::uses ? words : std::span<const uint32_t>()) {
      const RegisterFacts& facts = code_.registers[number];
      if (code_.is_private(number)) {
        const Local& local = locals_.at(*facts.local);
        copy_bytes(local.home, local.own, local.bytes);
        write(slot(number), local.home + held(number));
      } else if (variables_.contains(number) || (facts.writes > 0 && code_.holds(facts.definition))) {
        write(slot(number), held(number));
      }
    }
  }
}

void LoopFrame::leave(bool comes_back) const {
  for (const auto& [number, variable] : variables_)
    if (comes_back || code_.registers[number].last_mention >= code_.end) write(slot(number), variable.get());
  for (const auto& [number, local] : locals_)
    if (!code_.holds(code_.registers[number].definition)) copy_bytes(local.home, local.own, local.bytes);
}

}  // namespace pliant::codegen
