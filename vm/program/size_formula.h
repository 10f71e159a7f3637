#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace pliant {

// An Extent's name, such as "(height + 1) // 2", as a tree over the names of other sizes.
struct SizeFormula {
  enum class Kind : uint8_t { number, name, add, sub, mul, floor_div, min, max };

  // Nothing if the text has other names than these, or other operations. A name may hold any character, so the longest
  // one that fits is taken.
  static std::optional<SizeFormula> parse(std::string_view text, std::span<const std::string> names);

  // What registers give for an operation on two numbers.
  static int64_t apply(Kind operation, int64_t a, int64_t b);
  int64_t evaluate(std::span<const int64_t> sizes) const;  // Given one size for each name.

  Kind kind = Kind::number;
  int64_t value = 0;  // The number, or the position of the name.
  std::vector<SizeFormula> operands;
};

}  // namespace pliant
