#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "vm/core/dtype.h"

namespace pliant::testing {

// Holds every value of every kernel type exactly.
using Number = long double;

inline constexpr DType kKernelTypes[] = {DType::boolean, DType::i8,  DType::u8,  DType::i16, DType::u16, DType::i32,
                                         DType::u32,     DType::i64, DType::u64, DType::f32, DType::f64};

Number lowest_of(DType type);  // Infinite for a float.
Number highest_of(DType type);

struct Array {
  DType type;
  std::vector<uint8_t> bytes;

  // Integers wrap around, and floats are rounded.
  static Array of(DType type, int64_t size, const std::function<Number(int64_t)>& element);
  // Whole numbers that differ from their neighbors, and are small enough for exact sums.
  static Array varied(DType type, int64_t size, int seed = 0);
  // Bytes that no test expects as a result.
  static Array blank(DType type, int64_t size);

  int64_t size() const { return static_cast<int64_t>(bytes.size()) / size_of(type); }
  Number operator[](int64_t index) const;
  void set(int64_t index, Number value);
};

// The first element whose bits differ, as text, or nothing. All NaNs count as the same.
std::string difference(const Array& actual, const Array& expected);

}  // namespace pliant::testing
