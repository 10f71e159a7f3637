#include "compiler/emit/assembler.h"

#include <algorithm>

#include "compiler/shape/dim_table.h"
#include "vm/core/error.h"

namespace pliant {
namespace {

// Constant registers come first in a frame, so until all are known a register's number says which kind it is.
constexpr Assembler::Word kInteger = 1U << 30U;
constexpr Assembler::Word kAddress = 2U << 30U;
constexpr Assembler::Word kNumber = kInteger - 1;

}  // namespace

Assembler::Word Assembler::address_register(uint32_t constant) {
  addresses_.push_back(constant);
  return kAddress | (addresses_.size() - 1);
}

Assembler::Code Assembler::close_block() {
  Code code = std::move(blocks_.back().code);
  blocks_.pop_back();
  return code;
}

void Assembler::append(const Code& code) {
  Code& target = blocks_.back().code;
  for (const auto& [label, position] : code.labels) target.labels.emplace_back(label, target.words.size() + position);
  target.words.insert(target.words.end(), code.words.begin(), code.words.end());
}

void Assembler::emit_at(size_t depth, Opcode opcode, std::initializer_list<Argument> arguments) {
  std::vector<Word>& words = blocks_[depth].code.words;
  words.push_back(static_cast<Word>(opcode));
  for (size_t i = 0; const Argument& argument : arguments) {
    if (is_list(info(opcode).fields[i++])) words.push_back(argument.words.size());
    words.insert(words.end(), argument.words.begin(), argument.words.end());
  }
}

void Assembler::bind(const Dim& symbol, Word held_in, size_t depth) {
  symbol_depths_[symbol.as_atom()] = depth;
  blocks_[depth].known[symbol] = held_in;
}

size_t Assembler::depth_of(const Dim& dim) const {
  size_t deepest = 0;
  for (const Atom* leaf : dim.leaves()) {
    const auto found = symbol_depths_.find(leaf);
    ensure(found != symbol_depths_.end(), "a symbol is defined before it is used");
    deepest = std::max(deepest, found->second);
  }
  return deepest;
}

Assembler::Word Assembler::compute_at(size_t depth, const Dim& dim) {
  for (size_t outer = 0; outer <= depth; ++outer)
    if (const auto found = blocks_[outer].known.find(dim); found != blocks_[outer].known.end()) return found->second;
  if (dim.is_constant()) {
    integers_.push_back(dim.constant_term());
    return blocks_[0].known[dim] = kInteger | (integers_.size() - 1);
  }

  size_t target = depth_of(dim);
  ensure(target <= depth, "a symbol is used only inside its region");
  while (target < depth && !blocks_[target + 1].is_loop) ++target;
  const Word result = new_register();
  if (const Atom* atom = dim.as_atom()) {
    compute_atom(target, result, *atom);
  } else {
    compute_sum(target, result, dim);
  }
  return blocks_[target].known[dim] = result;
}

std::vector<Assembler::Word> Assembler::compute(const Dims& dims) {
  std::vector<Word> registers;
  registers.reserve(dims.size());
  for (const Dim& dim : dims) registers.push_back(compute(dim));
  return registers;
}

// dim = factor * scale + rest, with the innermost atom as the factor, so that the other two can leave its loop. Among
// equals it is the newest, so that running totals, such as the places of a concat's parts, build on each other.
void Assembler::compute_sum(size_t depth, Word result, const Dim& dim) {
  const Atom* factor = nullptr;
  for (const Term& term : dim.terms())
    for (const Atom* candidate : term.factors)
      if (!factor ||
          std::pair(depth_of(candidate->self), candidate->id) > std::pair(depth_of(factor->self), factor->id))
        factor = candidate;
  std::vector<Term> scaled, others;
  for (Term term : dim.terms()) {
    const auto found = std::ranges::find(term.factors, factor);
    const bool has_factor = found != term.factors.end();
    if (has_factor) term.factors.erase(found);
    (has_factor ? scaled : others).push_back(std::move(term));
  }
  const Dim scale = dim.table()->sum(std::move(scaled), 0),
            rest = dim.table()->sum(std::move(others), dim.constant_term());

  const auto at = [&](const Dim& part) { return compute_at(depth, part); };
  if (rest == 0) return emit_at(depth, Opcode::mul, {result, at(factor->self), at(scale)});
  if (scale == 1) return emit_at(depth, Opcode::add, {result, at(factor->self), at(rest)});
  if (scale == -1) return emit_at(depth, Opcode::sub, {result, at(rest), at(factor->self)});
  emit_at(depth, Opcode::mul_add, {result, at(factor->self), at(scale), at(rest)});
}

void Assembler::compute_atom(size_t depth, Word result, const Atom& atom) {
  const auto x = [&](size_t i) { return compute_at(depth, atom.operands[i]); };
  const auto binary = [&](Opcode opcode) { emit_at(depth, opcode, {result, x(0), x(1)}); };
  switch (atom.kind) {
    case AtomKind::floor_div: return binary(Opcode::floor_div);
    case AtomKind::min: return binary(Opcode::min);
    case AtomKind::max: return binary(Opcode::max);
    case AtomKind::less_equal: return binary(Opcode::less_equal);
    case AtomKind::equal: return binary(Opcode::equal);
    case AtomKind::select: return emit_at(depth, Opcode::select, {result, x(0), x(1), x(2)});
    case AtomKind::broadcast:
      return emit_at(depth, Opcode::select, {result, compute_at(depth, equal(atom.operands[0], 1)), x(1), x(0)});
    case AtomKind::symbol:
    case AtomKind::index: ensure(false, "a symbol is in a register wherever it is used");
  }
}

void Assembler::finish(Function& function) {
  Code code = close_block();
  std::vector<Word> positions(label_count_);
  for (const auto& [label, position] : code.labels) positions[label] = position;
  const Word constant_count = integers_.size() + addresses_.size();
  const auto renumbered = [&](Word word) -> Word {
    if (word & kAddress) return integers_.size() + (word & kNumber);
    return word & kInteger ? word & kNumber : constant_count + word;
  };

  for (size_t position = 0; position < code.words.size();) {
    const Instruction instruction = decode(code.words, position);
    for (const auto& [field, words] : instruction.operands) {
      for (const Word& word : words) {
        Word& slot = code.words[&word - code.words.data()];
        if (field == Field::label) slot = positions[word];
        if (field == Field::def || field == Field::use || field == Field::uses) slot = renumbered(word);
      }
    }
    position = instruction.next;
  }
  function.code = std::move(code.words);
  function.integers = std::move(integers_);
  function.addresses = std::move(addresses_);
  function.register_count = constant_count + register_count_;
  function.object_count = object_count_;
}

}  // namespace pliant
