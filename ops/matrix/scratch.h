#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>

#include "ops/matrix/blocks.h"
#include "vm/run/kernel_host.h"
#include "vm/run/thread_state.h"

namespace pliant::matrix {

// Like a thread's stack, this much does not count against a run's memory limit. Only extreme sizes need more.
inline constexpr int64_t kUncountedScratch = 16 << 20;

// What a kernel may keep at one time.
enum class Scratch : uint8_t { narrow_copies, blocks, zeros };

// This thread's room for copies of the blocks at hand. It is kept for later calls, so that those allocate nothing.
template <Scratch kUse>
std::byte* scratch_space(int64_t bytes) {
  static_assert(static_cast<size_t>(kUse) < std::extent_v<decltype(ThreadState::scratch)>);
  auto& [space, size] = thread_state().scratch[static_cast<size_t>(kUse)];
  if (bytes > kUncountedScratch) KernelHost::require_scratch(bytes, 1);
  if (size < bytes) {
    const int64_t wanted = std::max(bytes, size + size / 2);
    space = std::make_unique<std::byte[]>(wanted + kCacheLine);
    size = wanted;
  }
  return space.get() + (-reinterpret_cast<uintptr_t>(space.get()) & (kCacheLine - 1));
}

inline const float* scratch_zeros(int64_t count) {
  return reinterpret_cast<const float*>(scratch_space<Scratch::zeros>(count * kFloat));
}

// Lays arrays of floats out in the room for blocks, each on cache lines of its own.
inline void share_scratch(std::initializer_list<std::pair<float**, int64_t>> arrays) {
  const auto bytes_of = [](int64_t count) { return ceil_div(count * kFloat, kCacheLine) * kCacheLine; };
  int64_t bytes = 0;
  for (const auto& [array, count] : arrays) bytes += bytes_of(count);
  std::byte* next = scratch_space<Scratch::blocks>(bytes);
  for (const auto& [array, count] : arrays) {
    *array = reinterpret_cast<float*>(next);
    next += bytes_of(count);
  }
}

}  // namespace pliant::matrix
