#pragma once

#include <atomic>
#include <functional>
#include <span>

#include "vm/link/host_function.h"
#include "vm/program/program.h"

namespace pliant {

// A verified program with its kernels bound. Immutable but for its atomic counts, so threads share it.
class Executable {
 public:
  // The kernels given to a binder outlive its result.
  using Binder = std::function<BoundKernels(std::span<const Kernel>)>;

  // Throws a file error if `program` does not verify, and as bind_imports does.
  Executable(Program program, const Binder& bind, const HostFunctions& functions = {});
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  const Program& program() const { return program_; }
  const std::vector<Port>& inputs() const { return program_.functions[0].inputs; }
  const std::vector<Port>& outputs() const { return program_.functions[0].outputs; }

  std::span<const BoundKernel> kernels() const { return bound_.kernels; }
  std::span<const Slot> constant_registers(size_t function) const { return constant_registers_[function]; }
  const InputChecker& input_checker(size_t function) const { return input_checkers_[function]; }
  const HostFunction& host_function(size_t import) const { return host_functions_[import]; }
  // Gives the count so far. It is how far a seeded generator at that site has come.
  int64_t count_call(uint32_t site) const { return call_counts_[site].fetch_add(1, std::memory_order_relaxed); }

 private:
  Program program_;
  std::vector<HostFunction> host_functions_;
  BoundKernels bound_;
  mutable std::vector<std::atomic<int64_t>> call_counts_;
  std::vector<InputChecker> input_checkers_;
  std::vector<std::vector<Slot>> constant_registers_;
};

}  // namespace pliant
