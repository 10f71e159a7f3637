#pragma once

#include <cstdint>

#ifdef __x86_64__
#include <pmmintrin.h>
#endif

namespace pliant {

// Some CPUs take a hundred times as long over a subnormal number. One that is flushed counts as zero.
enum class Subnormals : uint8_t { kept, flushed };

// The register that says how floats round, whether they are flushed, and what traps.
struct FloatControl {
#ifdef __x86_64__
  static constexpr uint64_t kStandard = _MM_MASK_MASK | _MM_ROUND_NEAREST;
  static constexpr uint64_t kFlushes = _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON, kStatus = _MM_EXCEPT_MASK;

  static uint64_t get() { return _mm_getcsr(); }
  static void set(uint64_t bits) { _mm_setcsr(static_cast<unsigned>(bits)); }
#else
  static constexpr uint64_t kStandard = 0, kFlushes = 1U << 24, kStatus = 0;

  static uint64_t get() {
    uint64_t bits = 0;
    asm volatile("mrs %0, fpcr" : "=r"(bits));
    return bits;
  }
  static void set(uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits) : "memory"); }
#endif
};

// The calling convention hands a callee its caller's mode, and some hosts flush subnormals, round another way or trap.
// For its lifetime this gives the thread the usual mode, which the threads that it starts inherit.
class StandardFloatMode {
 public:
  explicit StandardFloatMode(Subnormals subnormals = Subnormals::kept)
      : wanted_(FloatControl::kStandard | (subnormals == Subnormals::flushed ? FloatControl::kFlushes : 0)) {
    if (differs()) FloatControl::set(wanted_ | (callers_ & FloatControl::kStatus));
  }
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;
  ~StandardFloatMode() {
    if (differs()) FloatControl::set(callers_);
  }

 private:
  bool differs() const { return (callers_ & ~FloatControl::kStatus) != wanted_; }

  const uint64_t wanted_;
  const uint64_t callers_ = FloatControl::get();
};

}  // namespace pliant
