#pragma once

#include <pmmintrin.h>

#include <cstdint>

namespace pliant {

// Some CPUs take a hundred times as long over a subnormal number. One that is flushed counts as zero.
enum class Subnormals : uint8_t { kept, flushed };

// The calling convention hands a callee its caller's MXCSR, and some hosts flush subnormals, round another way or trap.
// For its lifetime this gives the thread the usual mode, which the threads that it starts inherit.
class StandardFloatMode {
 public:
  explicit StandardFloatMode(Subnormals subnormals = Subnormals::kept)
      : wanted_(subnormals == Subnormals::kept ? kStandard : kStandard | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON) {
    if (differs()) _mm_setcsr(wanted_ | (callers_ & _MM_EXCEPT_MASK));
  }
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;
  ~StandardFloatMode() {
    if (differs()) _mm_setcsr(callers_);
  }

 private:
  static constexpr unsigned kStandard = _MM_MASK_MASK | _MM_ROUND_NEAREST;

  bool differs() const { return (callers_ & ~_MM_EXCEPT_MASK) != wanted_; }

  const unsigned wanted_;
  const unsigned callers_ = _mm_getcsr();
};

}  // namespace pliant
