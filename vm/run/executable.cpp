#include "vm/run/executable.h"

#include "vm/program/verifier.h"

namespace pliant {
namespace {

Program verified(Program program) {
  verify(program);
  return program;
}

}  // namespace

Executable::Executable(Program program, const Binder& bind, const HostFunctions& functions)
    : program_(verified(std::move(program))),
      host_functions_(bind_imports(program_, functions)),
      bound_(bind(program_.kernels)),
      call_counts_(program_.sites.size()) {
  for (const Function& function : program_.functions) {
    input_checkers_.emplace_back(function.inputs);
    std::vector<Slot>& slots = constant_registers_.emplace_back();
    for (const int64_t integer : function.integers) slots.push_back({.integer = integer});
    for (const uint32_t constant : function.addresses)
      slots.push_back({.address = program_.constants[constant].data()});
  }
}

}  // namespace pliant
