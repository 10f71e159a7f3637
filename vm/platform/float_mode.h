#pragma once

#include <xmmintrin.h>

namespace pliant {

// The calling convention hands a callee its caller's MXCSR, and some hosts flush subnormals, round another way or trap.
// For its lifetime this gives the thread the usual mode, which the threads that it starts inherit.
class StandardFloatMode {
 public:
  StandardFloatMode() {
    if (differs()) _mm_setcsr(kStandard);
  }
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;
  ~StandardFloatMode() {
    if (differs()) _mm_setcsr(callers_);
  }

 private:
  static constexpr unsigned kStandard = _MM_MASK_MASK | _MM_ROUND_NEAREST;

  bool differs() const { return (callers_ & ~_MM_EXCEPT_MASK) != kStandard; }

  const unsigned callers_ = _mm_getcsr();
};

}  // namespace pliant
