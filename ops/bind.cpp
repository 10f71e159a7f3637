#include "ops/bind.h"

#include <fmt/format.h>

#include <algorithm>

#include "ops/code_pages.h"
#include "ops/evaluator.h"
#include "ops/library.h"
#include "vm/core/error.h"
#include "vm/program/disassembler.h"

namespace pliant {
namespace {

constexpr size_t kCodeAlignment = 64;
constexpr uint8_t kTrap = 0xcc;

// What the `state` of a library kernel points to.
constexpr Isa kIsas[] = {Isa::portable, Isa::avx2, Isa::avx512};

BoundKernel bind_named(const Kernel& kernel, Isa isa) {
  const LibraryKernel* found = find_library_kernel(kernel.name);
  if (found == nullptr) {
    throw Error(ErrorCode::file, "the executable calls the kernel \"{}\", which this version of Pliant lacks",
                kernel.name);
  }
  if (found->argument_count != kernel.argument_count) {
    throw Error(ErrorCode::file, "the kernel \"{}\" takes {} arguments, but the executable gives it {}", kernel.name,
                found->argument_count, kernel.argument_count);
  }
  return {.function = found->function, .state = &kIsas[static_cast<size_t>(isa)], .isa = isa};
}

const MachineCode* best_code(const Kernel& kernel, Isa isa) {
  const MachineCode* best = nullptr;
  for (const MachineCode& code : kernel.code) {
    const bool usable = code.convention == kCallingConvention && code.isa <= isa && !code.bytes.empty();
    if (usable && (best == nullptr || code.isa > best->isa)) best = &code;
  }
  return best;
}

}  // namespace

BoundKernels bind_kernels(std::span<const Kernel> kernels, Isa isa) {
  isa = std::min(isa, supported_isa());
  BoundKernels bound;
  std::vector<uint8_t> image;
  std::vector<std::pair<size_t, size_t>> entries;  // A kernel's number, and its offset in the image.
  for (const Kernel& kernel : kernels) {
    if (!kernel.name.empty()) {
      bound.kernels.push_back(bind_named(kernel, isa));
    } else if (const MachineCode* code = best_code(kernel, isa)) {
      image.resize((image.size() + kCodeAlignment - 1) / kCodeAlignment * kCodeAlignment, kTrap);
      entries.emplace_back(bound.kernels.size(), image.size());
      image.insert(image.end(), code->bytes.begin(), code->bytes.end());
      bound.kernels.push_back({.state = &kernel.description, .reference = evaluate, .isa = code->isa});
    } else {
      bound.kernels.push_back({.function = evaluate, .state = &kernel.description});
    }
  }
  const auto pages = std::make_shared<const CodePages>(image);
  for (const auto& [number, offset] : entries) {
    bound.kernels[number].function = pages->entry<KernelFunction>(offset);
    pages->name_for_profiler(kernel_label(kernels[number], number), offset,
                             best_code(kernels[number], isa)->bytes.size());
  }
  bound.resources = pages;
  return bound;
}

std::shared_ptr<const Executable> make_executable(Program program, Isa isa, const HostFunctions& functions) {
  return std::make_shared<const Executable>(
      std::move(program), [isa](std::span<const Kernel> kernels) { return bind_kernels(kernels, isa); }, functions);
}

}  // namespace pliant
