// Every allocation in libpliant comes through here, since it has a C++ library of its own. The host's are not affected.
// A sanitized build shares the host's C++ library, and so keeps the usual operators.
#ifdef PLIANT_PRIVATE_CXX_LIBRARY

#include <new>

#include "vm/run/thread_state.h"

namespace {

pliant::MemoryStock* current_stock() {
  pliant::RealTimeState* real_time = pliant::RealTimeState::current();
  return real_time ? &real_time->stock : nullptr;
}

}  // namespace

// The forms for arrays call these.
[[gnu::noinline]] void* operator new(size_t bytes, const std::nothrow_t&) noexcept {
  return pliant::MemoryStock::allocate(bytes, current_stock());
}

[[gnu::noinline]] void* operator new(size_t bytes) {
  void* memory = pliant::MemoryStock::allocate(bytes, current_stock());
  if (!memory) throw std::bad_alloc();
  return memory;
}

[[gnu::noinline]] void operator delete(void* memory) noexcept { pliant::MemoryStock::release(memory, current_stock()); }

[[gnu::noinline]] void operator delete(void* memory, size_t) noexcept {
  pliant::MemoryStock::release(memory, current_stock());
}

#endif
