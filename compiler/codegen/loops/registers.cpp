#include "compiler/codegen/loops/registers.h"

#include <algorithm>

namespace pliant::codegen {
namespace {

// A loop would take years to count that far.
constexpr int64_t kMostTrips = int64_t{1} << 56;

struct Interval {
  int64_t low = saturating::kMin, high = saturating::kMax;
};

Interval operator+(Interval a, Interval b) {
  const bool is_open = a.low == saturating::kMin || b.low == saturating::kMin || a.high == saturating::kMax ||
                       b.high == saturating::kMax;
  return is_open ? Interval{} : Interval{saturating::add(a.low, b.low), saturating::add(a.high, b.high)};
}

Interval operator*(Interval a, Interval b) {
  const auto [low, high] = std::minmax({saturating::mul(a.low, b.low), saturating::mul(a.low, b.high),
                                        saturating::mul(a.high, b.low), saturating::mul(a.high, b.high)});
  return {low, high};
}

Interval interval_of(const Instruction& instruction, const std::vector<RegisterFacts>& facts) {
  const auto x = [&](size_t field) {
    const RegisterFacts& operand = facts[word(instruction, field)];
    return Interval{operand.low, operand.high};
  };
  switch (instruction.opcode) {
    case Opcode::add: return x(1) + x(2);
    case Opcode::sub: return x(1) + x(2) * Interval{-1, -1};
    case Opcode::mul: return x(1) * x(2);
    case Opcode::mul_add: return x(1) * x(2) + x(3);
    case Opcode::floor_div:
      return x(2).low < 0 ? Interval{} : Interval{std::min<int64_t>(x(1).low, 0), std::max<int64_t>(x(1).high, 0)};
    case Opcode::min: return {std::min(x(1).low, x(2).low), std::min(x(1).high, x(2).high)};
    case Opcode::max: return {std::max(x(1).low, x(2).low), std::max(x(1).high, x(2).high)};
    case Opcode::select: return {std::min(x(2).low, x(3).low), std::max(x(2).high, x(3).high)};
    case Opcode::equal:
    case Opcode::less_equal:
    case Opcode::present: return {0, 1};
    case Opcode::read: return static_cast<DType>(word(instruction, 1)) == DType::boolean ? Interval{0, 1} : Interval{};
    case Opcode::dim:
    case Opcode::rank:
    case Opcode::list_size: return {0, kMaxElements};
    default: return {};
  }
}

void note_address(const Instruction& instruction, std::vector<RegisterFacts>& facts) {
  RegisterFacts& result = facts[word(instruction, 0)];
  switch (instruction.opcode) {
    case Opcode::local: result.local = word(instruction, 0); [[fallthrough]];
    case Opcode::reserve:
    case Opcode::data: result.is_address = true; return;
    case Opcode::move:
    case Opcode::add:
    case Opcode::sub:
    case Opcode::mul_add:
      for (const auto& [field, words] : instruction.operands) {
        if (field != Field::use || !facts[words[0]].is_address) continue;
        result.is_address = true;
        result.local = facts[words[0]].local;
      }
      return;
    default: return;
  }
}

}  // namespace

std::vector<RegisterFacts> analyze_registers(const Function& function) {
  std::vector<RegisterFacts> facts(function.register_count);
  for (size_t i = 0; i < function.integers.size(); ++i) facts[i].low = facts[i].high = function.integers[i];
  for (size_t i = 0; i < function.addresses.size(); ++i) facts[function.integers.size() + i].is_address = true;
  for_each_instruction(function.code, [&](uint32_t position, const Instruction& instruction) {
    for (const auto& [field, words] : instruction.operands) {
      for (const uint32_t number : names_registers(field) ? words : std::span<const uint32_t>()) {
        RegisterFacts& named = facts[number];
        named.first_mention = std::min(named.first_mention, position);
        named.last_mention = position;
        if (field == Field::def && named.writes++ == 0) named.definition = position;
      }
    }
    if (instruction.opcode != Opcode::loop) return;
    facts[word(instruction, 0)].low = 0;
    facts[word(instruction, 0)].high = kMostTrips;
  });
  // The emitter defines each register before the code that uses it, and only counters and swapped addresses twice.
  for_each_instruction(function.code, [&](uint32_t, const Instruction& instruction) {
    if (instruction.operands[0].field != Field::def) return;
    note_address(instruction, facts);
    RegisterFacts& result = facts[word(instruction, 0)];
    if (result.writes > 1) return;
    const Interval interval = interval_of(instruction, facts);
    result.low = interval.low;
    result.high = interval.high;
  });
  return facts;
}

}  // namespace pliant::codegen
