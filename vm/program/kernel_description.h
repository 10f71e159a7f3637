#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "vm/core/dtype.h"

namespace pliant {

// The one expression language: map bodies in the IR use its arithmetic, the file stores it, and both the LLVM
// back end and the evaluator run it.
//
// number (permanent), name, kind, operands, the types it accepts, meaning. Operands have the step's own type unless
// the meaning says otherwise. Integers wrap around.
#define PLIANT_OPERATIONS(X)                                                                                        \
  X(0, argument, leaf, 0, any, "the i64 in slot `immediate` of the call; an address is an i64 too")                 \
  X(1, constant, leaf, 0, any, "the value whose bits are the low bits of `immediate`")                              \
  X(2, loop, loop, 1, any, "opens a loop, and is its i64 index in [0, a); `immediate` holds kVectorLoop or 0")      \
  X(3, range_loop, loop, 0, any, "the same, over the call's [begin, end)")                                          \
  X(4, end_loop, loop, 0, any, "closes the innermost loop")                                                         \
  X(5, load, memory, 2, any, "element b (i64) of the array at address a")                                           \
  X(6, load_if, memory, 3, any, "the same where the bool c holds; elsewhere 0, and memory is not touched")          \
  X(7, store, memory, 3, any, "sets element b (i64) of the array at address a to c")                                \
  X(8, check_index, check, 2, integers, "i64: a if 0 <= a < b, a + b if -b <= a < 0, else fails check `immediate`") \
  X(9, reduce_sum, reduction, 1, numbers,                                                                           \
    "the sum of a over the enclosing loop, in any fixed order; 0 if it is empty")                                   \
  X(10, reduce_product, reduction, 1, numbers, "likewise the product; 1 if it is empty")                            \
  X(11, reduce_min, reduction, 1, any, "likewise `min`; the type's highest value (infinity) if it is empty")        \
  X(12, reduce_max, reduction, 1, any, "likewise `max`; the type's lowest value (-infinity) if it is empty")        \
  X(13, cast, conversion, 1, any, "a, of any type; to bool: a != 0; float to integer: see saturating_integer")      \
  X(14, bitcast, conversion, 1, numbers, "the bits of a, which is a number of the same width")                      \
  X(15, select, arithmetic, 3, any, "b if the bool a holds, else c")                                                \
  X(16, equal, comparison, 2, any, "bool: a == b, which have one type")                                             \
  X(17, not_equal, comparison, 2, any, "bool: a != b, so true for NaN")                                             \
  X(18, less, comparison, 2, any, "bool: a < b")                                                                    \
  X(19, less_equal, comparison, 2, any, "bool: a <= b")                                                             \
  X(20, add, arithmetic, 2, numbers, "a + b")                                                                       \
  X(21, sub, arithmetic, 2, numbers, "a - b")                                                                       \
  X(22, mul, arithmetic, 2, numbers, "a * b")                                                                       \
  X(23, div, arithmetic, 2, numbers, "a / b; integers round towards zero, and give 0 if b is 0")                    \
  X(24, floor_div, arithmetic, 2, integers, "a / b rounded down; 0 if b is 0")                                      \
  X(25, rem, arithmetic, 2, numbers, "the remainder with a's sign, as C's % and fmod; for integers 0 if b is 0")    \
  X(26, min, arithmetic, 2, any, "the smaller; NaN if either is")                                                   \
  X(27, max, arithmetic, 2, any, "the larger; NaN if either is")                                                    \
  X(28, neg, arithmetic, 1, numbers, "-a")                                                                          \
  X(29, abs, arithmetic, 1, numbers, "|a|")                                                                         \
  X(30, bit_and, arithmetic, 2, bits, "a & b")                                                                      \
  X(31, bit_or, arithmetic, 2, bits, "a | b")                                                                       \
  X(32, bit_xor, arithmetic, 2, bits, "a ^ b")                                                                      \
  X(33, bit_not, arithmetic, 1, bits, "~a, or !a for a bool")                                                       \
  X(34, shift_left, arithmetic, 2, integers, "a << b; 0 if b, taken as unsigned, is the width or more")             \
  X(35, shift_right, arithmetic, 2, integers, "a >> b, keeping its sign; all bits shift out if b is that large")    \
  X(36, floor, arithmetic, 1, floats, "a rounded down")                                                             \
  X(37, ceil, arithmetic, 1, floats, "a rounded up")                                                                \
  X(38, round, arithmetic, 1, floats, "a rounded to the nearest integer, ties to even")                             \
  X(39, sqrt, function, 1, floats, "as in C")                                                                       \
  X(40, pow, function, 2, floats, "as in C")                                                                        \
  X(41, exp, function, 1, floats, "as in C")                                                                        \
  X(42, expm1, function, 1, floats, "as in C")                                                                      \
  X(43, log, function, 1, floats, "as in C")                                                                        \
  X(44, log1p, function, 1, floats, "as in C")                                                                      \
  X(45, sigmoid, function, 1, floats, "1 / (1 + exp(-a))")                                                          \
  X(46, tanh, function, 1, floats, "as in C")                                                                       \
  X(47, erf, function, 1, floats, "as in C")                                                                        \
  X(48, sin, function, 1, floats, "as in C")                                                                        \
  X(49, cos, function, 1, floats, "as in C")                                                                        \
  X(50, tan, function, 1, floats, "as in C")                                                                        \
  X(51, asin, function, 1, floats, "as in C")                                                                       \
  X(52, acos, function, 1, floats, "as in C")                                                                       \
  X(53, atan, function, 1, floats, "as in C")                                                                       \
  X(54, sinh, function, 1, floats, "as in C")                                                                       \
  X(55, cosh, function, 1, floats, "as in C")                                                                       \
  X(56, asinh, function, 1, floats, "as in C")                                                                      \
  X(57, acosh, function, 1, floats, "as in C")                                                                      \
  X(58, atanh, function, 1, floats, "as in C")                                                                      \
  X(59, erfc, function, 1, floats, "as in C")                                                                       \
  X(60, from_half, conversion, 1, floats, "f32: the f16 whose bits are the u16 a; a NaN keeps only its sign")       \
  X(61, to_half, conversion, 1, integers, "u16: the bits of the f16 nearest to the f32 a, ties to even; NaN likewise")

enum class Operation : uint8_t {
#define X(number, name, ...) name = (number),
  PLIANT_OPERATIONS(X)
#undef X
};

enum class OperationKind : uint8_t {
  leaf,
  loop,
  memory,
  check,
  reduction,
  conversion,  // The result's type is not the operand's.
  comparison,
  arithmetic,
  function,  // Arithmetic that takes as long as a dozen instructions or more.
};

// `bits` is the integers and bool.
enum class Accepts : uint8_t { any, numbers, integers, bits, floats };

struct OperationInfo {
  Operation operation;
  std::string_view name;
  OperationKind kind;
  int arity;
  Accepts accepts;
  std::string_view meaning;
};

inline constexpr OperationInfo kOperations[] = {
#define X(number, name, kind, arity, accepts, meaning) \
  {Operation::name, #name, OperationKind::kind, arity, Accepts::accepts, meaning},
    PLIANT_OPERATIONS(X)
#undef X
};

inline const OperationInfo& info(Operation operation) { return kOperations[static_cast<size_t>(operation)]; }
inline std::string_view format_as(Operation operation) { return info(operation).name; }
std::optional<Operation> operation_named(std::string_view name);
bool accepts(Operation operation, DType type);
inline bool is_reduction(Operation operation) { return info(operation).kind == OperationKind::reduction; }
inline bool is_conversion(Operation operation) { return info(operation).kind == OperationKind::conversion; }
inline bool is_comparison(Operation operation) { return info(operation).kind == OperationKind::comparison; }
inline bool is_function(Operation operation) { return info(operation).kind == OperationKind::function; }
// Whether the result follows from the operands alone, and so does its type.
inline bool is_arithmetic(Operation operation) {
  return info(operation).kind == OperationKind::arithmetic || is_comparison(operation) || is_function(operation);
}

// How `cast` turns a float into an integer: towards zero, held within T, with NaN as 0.
template <typename T, typename Float>
T saturating_integer(Float value) {
  if (value != value) return 0;  // NOLINT(misc-redundant-expression): true for NaN.
  if (value <= static_cast<Float>(std::numeric_limits<T>::min())) return std::numeric_limits<T>::min();
  if (value >= static_cast<Float>(std::numeric_limits<T>::max())) return std::numeric_limits<T>::max();
  return static_cast<T>(value);
}

// The iterations of a vector loop may run side by side, as lanes, each step for all lanes before the next step.
// Other loops run in order. No vector loop is inside another, and the extent of a loop inside one, like every
// address, is the same for all lanes. Lanes past a loop's end touch no memory and fail no check.
inline constexpr int64_t kVectorLoop = 1;

// One value in SSA form, named by its position. It is visible to the end of its loop, except for a reduction,
// which becomes visible when its loop has ended.
struct Step {
  Operation operation;
  DType type;              // Of the result; for `store`, of the element. Never narrow or a string.
  uint32_t operands[3]{};  // Earlier steps; the unused ones are 0.
  int64_t immediate = 0;

  friend bool operator==(const Step&, const Step&) = default;
};

// A loop nest over raw memory. Steps stand in the outermost loop that they can, so a back end hoists nothing.
// There is at most one range_loop, at the top level; a kernel without one is called with the range [0, 1).
// A bool in memory is a byte: stored as 0 or 1, and true when it is not 0.
struct KernelDescription {
  std::vector<Step> steps;

  friend bool operator==(const KernelDescription&, const KernelDescription&) = default;
};

inline constexpr size_t kMaxKernelSteps = 1 << 16;
inline constexpr size_t kMaxKernelLoopDepth = 64;

// Throws a file error unless `description` keeps the rules above.
void verify(const KernelDescription& description, uint32_t argument_count);

// One step to a line, indented by loop.
std::string to_string(const KernelDescription& description);

}  // namespace pliant
