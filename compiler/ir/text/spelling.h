#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "compiler/ir/ir.h"

// What the printer and the parser agree on.
namespace pliant::text {

bool is_name_character(char c);
bool is_identifier(std::string_view name);
// The n of "i<n>".
std::optional<int64_t> index_number(std::string_view name);
// Whether a symbol of this name has to be quoted.
bool is_reserved(std::string_view name);
std::string quote(std::string_view text);

// A higher level binds tighter. All group to the left.
struct Infix {
  std::string_view spelling;
  Operation operation;
  int level;
};
inline constexpr Infix kInfixes[] = {
    {"|", Operation::bit_or, 1},     {"&", Operation::bit_and, 2},    {"==", Operation::equal, 3},
    {"!=", Operation::not_equal, 3}, {"<", Operation::less, 3},       {"<=", Operation::less_equal, 3},
    {"+", Operation::add, 4},        {"-", Operation::sub, 4},        {"*", Operation::mul, 5},
    {"/", Operation::div, 5},        {"//", Operation::floor_div, 5},
};
inline constexpr int kPrefixLevel = 6;

inline constexpr Range kSizeRange{0, kMaxElements};
// The range of the node's scalar result when none is written.
Range usual_range(const Node& node);

// One element. A float is written with the fewest digits that give it back, or else as its bits in hexadecimal.
std::string element_text(const Module& module, DType type, int64_t bits);
// The bits of a number that is written as `digits`, if `type` has it. Not for strings.
std::optional<int64_t> element_bits(DType type, bool is_negative, std::string_view digits);

}  // namespace pliant::text
