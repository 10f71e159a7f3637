#pragma once

#include <initializer_list>
#include <unordered_map>
#include <vector>

#include "compiler/shape/dim.h"
#include "vm/program/opcodes.h"
#include "vm/program/program.h"

namespace pliant {

// Writes one function's bytecode in nested blocks, and computes Dims into registers: each once, outside every loop
// that it does not depend on.
class Assembler {
 public:
  using Word = uint32_t;

  // One field of an instruction: a word or a list.
  struct Argument {
    Argument(Word word) : words{word} {}
    Argument(std::vector<Word> list) : words(std::move(list)) {}
    std::vector<Word> words;
  };
  struct Code {
    std::vector<Word> words;
    std::vector<std::pair<Word, size_t>> labels;
  };

  Assembler() : blocks_(1) {}

  Word new_register() { return register_count_++; }
  Word new_object() { return object_count_++; }
  Word new_label() { return label_count_++; }
  Word address_register(uint32_t constant);

  // Depth 0 is the function's body.
  size_t depth() const { return blocks_.size() - 1; }
  void open_block(bool is_loop) { blocks_.push_back({.is_loop = is_loop}); }
  // Until its code is appended, instructions still go before it.
  Code close_block();
  void append(const Code& code);

  void emit(Opcode opcode, std::initializer_list<Argument> arguments) { emit_at(depth(), opcode, arguments); }
  void emit_at(size_t depth, Opcode opcode, std::initializer_list<Argument> arguments);
  void mark(Word label) { blocks_.back().code.labels.emplace_back(label, blocks_.back().code.words.size()); }

  // From here to the end of the block at `depth`, `symbol` is in `held_in`.
  void bind(const Dim& symbol, Word held_in, size_t depth);
  Word compute(const Dim& dim) { return compute_at(depth(), dim); }
  Word compute_at(size_t depth, const Dim& dim);
  std::vector<Word> compute(const Dims& dims);

  // Sets the function's code, its constant registers and its counts of registers and objects.
  void finish(Function& function);

 private:
  struct Block {
    bool is_loop = false;
    Code code;
    std::unordered_map<Dim, Word> known;
  };

  size_t depth_of(const Dim& dim) const;
  void compute_sum(size_t depth, Word result, const Dim& dim);
  void compute_atom(size_t depth, Word result, const Atom& atom);

  std::vector<Block> blocks_;
  std::unordered_map<const Atom*, size_t> symbol_depths_;
  std::vector<int64_t> integers_;
  std::vector<uint32_t> addresses_;
  Word register_count_ = 0;
  Word object_count_ = 0;
  Word label_count_ = 0;
};

}  // namespace pliant
