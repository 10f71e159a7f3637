#pragma once

#include <functional>
#include <span>

#include "vm/program.h"

namespace pliant {

// A verified program with its kernels bound. Immutable, so threads share it.
class Executable {
 public:
  // The kernels given to a binder outlive its result.
  using Binder = std::function<BoundKernels(std::span<const Kernel>)>;

  // Throws a file error if `program` does not verify.
  Executable(Program program, const Binder& bind);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  const Program& program() const { return program_; }
  const std::vector<Port>& inputs() const { return program_.functions[0].inputs; }
  const std::vector<Port>& outputs() const { return program_.functions[0].outputs; }

  std::span<const BoundKernel> kernels() const { return bound_.kernels; }
  std::span<const Slot> constant_registers(size_t function) const { return constant_registers_[function]; }
  const InputChecker& input_checker() const { return input_checker_; }

 private:
  Program program_;
  BoundKernels bound_;
  InputChecker input_checker_;
  std::vector<std::vector<Slot>> constant_registers_;
};

}  // namespace pliant
