#include "ops/bind.h"

#include <fmt/format.h>

#include "ops/evaluator/evaluator.h"
#include "ops/registry.h"
#include "vm/core/error.h"
#include "vm/platform/code_pages.h"
#include "vm/program/disassembler.h"
#include "vm/program/native_loop.h"

namespace pliant {
namespace {

constexpr size_t kCodeAlignment = 64;

BoundKernel bind_named(const Kernel& kernel, Target cpu) {
  const LibraryKernel* found = find_library_kernel(kernel.name);
  if (found == nullptr) {
    throw Error(ErrorCode::file, "the executable calls the kernel \"{}\", which this version of Pliant lacks",
                kernel.name);
  }
  if (found->takes_kernel ? kernel.argument_count < found->argument_count
                          : kernel.argument_count != found->argument_count) {
    throw Error(ErrorCode::file, "the kernel \"{}\" takes {} arguments, but the executable gives it {}", kernel.name,
                found->argument_count, kernel.argument_count);
  }
  return {.function = found->function,
          .state = found->state_for ? found->state_for(cpu) : nullptr,
          .target = cpu,
          .sharing = found->sharing};
}

const MachineCode* best_code(const Kernel& kernel, Target cpu) {
  const MachineCode* best = nullptr;
  for (const MachineCode& code : kernel.code) {
    const bool usable = code.convention == kCallingConvention && cpu.runs(code.target) && !code.bytes.empty();
    if (usable && (best == nullptr || code.target > best->target)) best = &code;
  }
  return best;
}

}  // namespace

BoundKernels bind_kernels(std::span<const Kernel> kernels, Target cpu) {
  cpu = common_target(cpu, host_target());
  BoundKernels bound;
  std::vector<uint8_t> image;
  std::vector<std::pair<size_t, size_t>> entries;  // A kernel's number, and its offset in the image.
  for (const Kernel& kernel : kernels) {
    if (!kernel.name.empty() && !is_loop(kernel)) {
      bound.kernels.push_back(bind_named(kernel, cpu));
    } else if (const MachineCode* code = best_code(kernel, cpu)) {
      image.resize((image.size() + kCodeAlignment - 1) / kCodeAlignment * kCodeAlignment, CodePages::kPadding);
      entries.emplace_back(bound.kernels.size(), image.size());
      image.insert(image.end(), code->bytes.begin(), code->bytes.end());
      bound.kernels.push_back({.state = &kernel.description, .reference = evaluate, .target = code->target});
    } else if (is_loop(kernel)) {
      bound.kernels.emplace_back();
    } else {
      bound.kernels.push_back({.function = evaluate, .state = &kernel.description});
    }
  }
  const auto pages = std::make_shared<const CodePages>(image);
  for (const auto& [number, offset] : entries) {
    bound.kernels[number].function = pages->entry<KernelFunction>(offset);
    pages->name_for_profiler(kernel_label(kernels[number], number), offset,
                             best_code(kernels[number], cpu)->bytes.size());
  }
  bound.resources = pages;
  return bound;
}

std::shared_ptr<const Executable> make_executable(Program program, Target cpu, const HostFunctions& functions) {
  return std::make_shared<const Executable>(
      std::move(program), [cpu](std::span<const Kernel> kernels) { return bind_kernels(kernels, cpu); }, functions);
}

}  // namespace pliant
