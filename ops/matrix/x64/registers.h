#pragma once

#include <xbyak/xbyak.h>

#include <cstddef>
#include <iterator>

#include "vm/core/error.h"

namespace pliant::matrix {

// Lends a generator the general registers that do not hold its three System V arguments. Scopes nest, so they are
// a stack: those that the caller expects to be kept come last, and are pushed for as long as they are borrowed.
class RegisterPool {
 public:
  explicit RegisterPool(Xbyak::CodeGenerator& code) : code_(code) {}

 private:
  friend class Borrowed;
  using Name = Xbyak::Operand::Code;
  static constexpr Name kOrder[] = {Name::RAX, Name::RCX, Name::R8,  Name::R9,  Name::R10, Name::R11,
                                    Name::RBX, Name::RBP, Name::R12, Name::R13, Name::R14, Name::R15};
  static constexpr size_t kFreeToChange = 6;

  Xbyak::Reg64 take() {
    ensure(lent_ < std::size(kOrder), "a generator has enough registers");
    const Xbyak::Reg64 next(kOrder[lent_]);
    if (lent_++ >= kFreeToChange) code_.push(next);
    return next;
  }

  void give_back() {
    if (--lent_ >= kFreeToChange) code_.pop(Xbyak::Reg64(kOrder[lent_]));
  }

  Xbyak::CodeGenerator& code_;
  size_t lent_ = 0;
};

// A register for the length of a scope. No jump may enter or leave that scope.
class Borrowed : public Xbyak::Reg64 {
 public:
  explicit Borrowed(RegisterPool& pool) : Reg64(pool.take()), pool_(pool) {}
  Borrowed(const Borrowed&) = delete;
  Borrowed& operator=(const Borrowed&) = delete;
  ~Borrowed() noexcept(false) { pool_.give_back(); }

 private:
  RegisterPool& pool_;
};

}  // namespace pliant::matrix
