#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "vm/platform/target.h"
#include "vm/program/kernel_description.h"

namespace pliant {

// A register, and one argument of a kernel.
union Slot {
  int64_t integer;
  void* address;
};

inline constexpr uint32_t kMaxKernelArguments = 128;

// Set by another thread when a call's result is no longer wanted. A kernel whose work can outgrow its operands looks
// at it now and then. Generated code reads the one byte, and returns.
struct Stop {
  struct Obeyed {};

  void check() const {
    if (is_set.load(std::memory_order_relaxed)) throw Obeyed{};
  }

  std::atomic<bool> is_set = false;
};
inline constexpr Stop kNeverStop;

// Does the part [begin, end) of a call's range, and returns 0, or 1 + the number of the check that failed.
// `state` is BoundKernel::state, which generated code ignores. Kernels written in C++ may throw Error instead.
using KernelFunction = int32_t (*)(const Slot* arguments, int64_t begin, int64_t end, const void* state,
                                   const Stop& stop);

// What the evaluator throws for a failed `check_index`.
struct IndexFailure {
  int64_t check;
  int64_t index;
  int64_t size;
};

// The version of KernelFunction and of the architecture's calling rules that machine code was generated for.
inline constexpr uint32_t kCallingConvention = 1;

// Position-independent code with its constants, entered at its first byte, to be placed on a 64-byte boundary.
struct MachineCode {
  Target target;
  uint32_t convention = kCallingConvention;
  std::vector<uint8_t> bytes;
};

// A kernel as a program holds it: the name of one that the runtime provides, or a description with its code.
struct Kernel {
  std::string name;  // Empty for a described kernel.
  uint32_t argument_count = 0;
  KernelDescription description;
  std::vector<MachineCode> code;  // Without code for this CPU, the description is evaluated.
};

// How calls of a kernel by several runs become one call, which reads the weights once and gives the same bits.
struct Sharing {
  // How many weights a call could leave to another to read. It is 0 if the call gains nothing from company.
  int64_t (*weights_saved)(const Slot* arguments, const void* state);
  // For two calls by one instruction, which both gain.
  bool (*can_share)(const Slot* some, const Slot* others);
  // It has the kernel's range and state. Its arguments are the address of an array of the calls' arguments, and their
  // number.
  KernelFunction function;
};

// A kernel that is ready to call.
struct BoundKernel {
  KernelFunction function = nullptr;
  const void* state = nullptr;
  // For generated code, the evaluator (also given `state`): a failed call is repeated with it to learn the values.
  KernelFunction reference = nullptr;
  Target target;
  const Sharing* sharing = nullptr;
};

struct BoundKernels {
  std::vector<BoundKernel> kernels;
  std::shared_ptr<const void> resources;  // Code pages, and whatever `state` points to.
};

}  // namespace pliant
