#include "vm/platform/aarch64_features.h"

#include <sys/auxv.h>

namespace pliant::aarch64 {

// The bits are those of Linux's asm/hwcap.h, whose older copies lack the last. They hold for every core of the machine.
Target detect() {
  const auto has = [](unsigned long word, int bit) { return (getauxval(word) >> bit & 1) != 0; };
  Target target{Architecture::aarch64};
  if (has(AT_HWCAP, 1)) target.features |= neon;
  if (has(AT_HWCAP, 20)) target.features |= dot_product;
  if (has(AT_HWCAP2, 13)) target.features |= i8mm;
  return target;
}

}  // namespace pliant::aarch64
