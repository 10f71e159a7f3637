#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <variant>

#include "vm/core/dtype.h"

namespace llvm {
class IRBuilderBase;
class Type;
class Value;
}  // namespace llvm

namespace pliant::codegen {

// A scalar or a vector in the function being built. Its operators add one LLVM instruction each, so that the rest of
// the back end reads like arithmetic and compiles without LLVM's headers.
class Value {
 public:
  Value() = default;
  Value(llvm::IRBuilderBase& builder, llvm::Value* value, DType type)
      : builder_(&builder), value_(value), type_(type) {}

  explicit operator bool() const { return value_ != nullptr; }
  llvm::IRBuilderBase& builder() const { return *builder_; }
  llvm::Value* get() const { return value_; }
  DType type() const { return type_; }
  int lanes() const;  // 1 for a scalar.

  bool is_constant() const;
  // The value, if it is a known integer or bool, the same in all lanes.
  std::optional<int64_t> known_integer() const;

 private:
  llvm::IRBuilderBase* builder_ = nullptr;
  llvm::Value* value_ = nullptr;
  DType type_ = DType::i64;
};

// A literal takes the type of the values beside it, and a scalar is repeated to match the vectors beside it.
struct Operand {
  Operand(Value value) : content(value) {}
  Operand(std::integral auto number) : content(static_cast<int64_t>(number)) {}
  Operand(double number) : content(number) {}

  std::variant<Value, int64_t, double> content;
};

llvm::Type* llvm_type(llvm::IRBuilderBase& builder, DType type, int lanes = 1);

// `operand` with the type and lanes of `model`.
Value like(Value model, Operand operand);

// Integers wrap around. Integer division and shifts are undefined where LLVM's are.
Value operator+(Operand a, Operand b);
Value operator-(Operand a, Operand b);
Value operator*(Operand a, Operand b);
Value operator/(Operand a, Operand b);
Value operator&(Operand a, Operand b);
Value operator|(Operand a, Operand b);
Value operator^(Operand a, Operand b);
Value operator<<(Operand a, Operand b);
Value operator>>(Operand a, Operand b);
Value operator-(Value a);
Value operator~(Value a);

// As in C: with a NaN, only != holds.
Value operator==(Operand a, Operand b);
Value operator!=(Operand a, Operand b);
Value operator<(Operand a, Operand b);
Value operator<=(Operand a, Operand b);
inline Value operator>(Operand a, Operand b) { return b < a; }
inline Value operator>=(Operand a, Operand b) { return b <= a; }

Value select(Value condition, Operand if_true, Operand if_false);
Value fma(Operand a, Operand b, Operand c);
Value abs(Value a);
Value copysign(Value magnitude, Value sign);
Value sqrt(Value a);
Value floor(Value a);
Value ceil(Value a);
Value round_to_even(Value a);

// One instruction each. A NaN in `a` stays.
inline Value at_most(Value a, Operand limit) { return select(limit < a, limit, a); }
inline Value at_least(Value a, Operand limit) { return select(limit > a, limit, a); }
inline Value clamp(Value a, Operand low, Operand high) { return at_most(at_least(a, low), high); }

// As static_cast, so a float must fit the integer type.
Value convert(Value a, DType type);
Value bitcast(Value a, DType type);
// Between an f32 and the u16 that holds an f16.
Value extend_half(Value bits);
Value round_to_half(Value a);

Value splat(Value a, int lanes);  // A vector stays as it is.
Value lane_of(Value vector, Operand lane);
Value with_lane(Value vector, int lane, Value scalar);
// The chosen lanes of `a` followed by `b`. One lane gives a scalar.
Value pick_lanes(Value a, Value b, std::span<const int> lanes);
// Lanes [first, first + count) of a scalar or vector, with 0 for those that it lacks.
Value slice(Value a, int first, int count);
Value concatenate(Value a, Value b);
Value any_lane(Value condition);

}  // namespace pliant::codegen
