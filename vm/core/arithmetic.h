#pragma once

#include <cstdint>
#include <limits>

// The integer arithmetic of registers. The compiler folds sizes with the same functions.
namespace pliant::saturating {

inline constexpr int64_t kMin = std::numeric_limits<int64_t>::min();
inline constexpr int64_t kMax = std::numeric_limits<int64_t>::max();

inline int64_t add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) [[unlikely]]
    return a < 0 ? kMin : kMax;
  return sum;
}

inline int64_t sub(int64_t a, int64_t b) {
  int64_t difference = 0;
  if (__builtin_sub_overflow(a, b, &difference)) [[unlikely]]
    return a < 0 ? kMin : kMax;
  return difference;
}

inline int64_t mul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) [[unlikely]]
    return (a < 0) != (b < 0) ? kMin : kMax;
  return product;
}

inline int64_t floor_div(int64_t a, int64_t b) {
  if (b == 0) return 0;
  if (b == -1) return sub(0, a);
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

}  // namespace pliant::saturating
