#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include "ops/matrix/x64/backend.h"
#include "ops/matrix/x64/registers.h"

namespace pliant::matrix {

// Addresses evenly spaced lines of memory: the rows of a tile, or its panels. Three lines share a base register.
class Lines {
 public:
  // `first` is the address of line 0, and `stride` the place of the distance between lines, in elements.
  Lines(Xbyak::CodeGenerator& code, RegisterPool& pool, int count, const Xbyak::Operand& first,
        const Xbyak::Address& stride)
      : code_(code) {
    if (count > 1) {
      code.mov(stride_.emplace(pool), stride);
      code.shl(*stride_, 2);
    }
    code.mov(bases_[0].emplace(pool), first);
    for (int i = 1; 3 * i < count; ++i) {
      code.lea(bases_[i].emplace(pool), code.ptr[*bases_[i - 1] + *stride_ * 2]);
      code.add(*bases_[i], *stride_);
    }
  }

  Xbyak::RegExp operator[](int line) const { return beside(*bases_[line / 3], line % 3); }
  // Up to 2 lines after `base`.
  Xbyak::RegExp beside(const Xbyak::Reg64& base, int lines) const {
    return lines == 0 ? Xbyak::RegExp(base) : base + *stride_ * lines;
  }
  const Xbyak::Reg64& stride() const { return *stride_; }

  void advance(const Xbyak::RegExp& bytes) const {
    for (const auto& base : bases_) {
      if (base) code_.lea(*base, code_.ptr[*base + bytes]);
    }
  }

 private:
  Xbyak::CodeGenerator& code_;
  std::optional<Borrowed> stride_;
  std::array<std::optional<Borrowed>, (kMaxTilePanels + 2) / 3> bases_;
};

// What the generators of tiles share: the vectors of one instruction set, and constants that lie behind the code.
class Generator : protected Xbyak::CodeGenerator {
 protected:
  using Constant = std::array<uint32_t, 16>;

  explicit Generator(Vectors vectors) : CodeGenerator(kMaxCodeSize, Xbyak::DontSetProtectRWE), family_(vectors) {}

  int lanes() const { return family_ == Vectors::avx2 ? 8 : 16; }
  bool has_vnni() const { return family_ == Vectors::avx512_vnni; }
  Xbyak::Ymm vector(int number) const {
    ensure(number < 2 * lanes(), "a tile has enough vector registers");
    return family_ == Vectors::avx2 ? Xbyak::Ymm(number) : Xbyak::Ymm(number, Xbyak::Operand::ZMM, 512);
  }

  Xbyak::Address constant(const Constant& words) { return ptr[rip + constants_[words]]; }
  Xbyak::Address repeated(uint32_t word) {
    Constant words;
    words.fill(word);
    return constant(words);
  }

  // Ends the function, and places it in pages of its own.
  template <typename Function>
  Code<Function> finish(std::string_view name) {
    vzeroupper();
    ret();
    for (auto& [words, label] : constants_) {
      while (getSize() % sizeof(Constant) != 0) db(CodePages::kPadding);
      L(label);
      for (const uint32_t word : words) dd(word);
    }
    auto pages = std::make_unique<CodePages>(std::span(getCode(), getSize()));
    pages->name_for_profiler(name);
    return {pages->template entry<Function>(), std::move(pages)};
  }

  RegisterPool pool_{*this};

 private:
  static constexpr size_t kMaxCodeSize = 32768;

  Vectors family_;
  std::map<Constant, Xbyak::Label> constants_;
};

}  // namespace pliant::matrix
