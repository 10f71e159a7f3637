#include "vm/executable.h"

#include "vm/verifier.h"

namespace pliant {
namespace {

Program verified(Program program) {
  verify(program);
  return program;
}

}  // namespace

Executable::Executable(Program program, const Binder& bind)
    : program_(verified(std::move(program))), bound_(bind(program_.kernels)), input_checker_(inputs()) {
  for (const Function& function : program_.functions) {
    std::vector<Slot>& slots = constant_registers_.emplace_back();
    for (const int64_t integer : function.integers) slots.push_back({.integer = integer});
    for (const uint32_t constant : function.addresses)
      slots.push_back({.address = program_.constants[constant].data()});
  }
}

}  // namespace pliant
