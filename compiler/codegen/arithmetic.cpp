#include "compiler/codegen/arithmetic.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "compiler/codegen/function.h"
#include "compiler/codegen/math/functions.h"
#include "vm/core/error.h"

namespace pliant::codegen {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Value highest(Value neighbor, DType type) {
  if (is_float(type)) return like(constant(neighbor, type, 0), kInfinity);
  return constant(neighbor, type, is_signed(type) ? std::numeric_limits<int64_t>::max() >> (64 - info(type).bits) : -1);
}

Value lowest(Value neighbor, DType type) {
  return is_float(type) ? -highest(neighbor, type) : ~highest(neighbor, type);
}

Value saturate(Value a, DType type) {
  Value low = lowest(a, type);
  Value high = highest(a, type);
  // Vector units convert floats only to 32 bits and more. The limits of narrower types are exact as floats.
  if (size_of(type) < 4) {
    Value floor = convert(low, a.type());
    Value number = is_signed(type) ? select(a != a, 0, a) : a;
    return convert(convert(at_most(select(floor < number, number, floor), convert(high, a.type())), DType::i32), type);
  }
  Value too_high = a >= convert(high, a.type());
  Value held = at_least(select(too_high | (a != a), 0, a), convert(low, a.type()));
  return select(too_high, high, convert(held, type));
}

// Instructions differ in what they keep of a NaN's other bits.
Value without_payload(Value a) { return select(a != a, copysign(like(a, NAN), a), a); }

// With the constant first, the test for NaN folds away and one instruction remains.
Value extreme(Operation operation, Value a, Value b) {
  if (b.is_constant()) std::swap(a, b);
  Value result = select(operation == Operation::min ? a < b : b < a, a, b);
  return is_float(a.type()) ? select_rarely(a != a, a, result) : result;
}

// Vector units do not divide integers, but a float with room for their bits gives the same quotient.
Value divide_narrow(Value a, Value b) {
  if (b.is_constant() || b.lanes() == 1) return a / b;
  DType real = size_of(a.type()) < 4 ? DType::f32 : DType::f64;
  Value quotient = convert(a, real) / convert(b, real);
  return convert(convert(quotient, size_of(a.type()) < 4 ? DType::i32 : a.type()), a.type());
}

// For divisors that cannot trap.
Value divide_safe(Value a, Value b) {
  if (size_of(a.type()) < 8) return divide_narrow(a, b);
  std::optional<int64_t> known = b.known_integer();
  if (a.lanes() == 1 || (known && std::has_single_bit(static_cast<uint64_t>(*known)))) return a / b;
  // Most 64-bit values are indices, and small.
  Value large = any_lane((bitcast(a | b, DType::u64) >> 31) != 0);
  auto divide_small = [&] {
    DType narrow = known ? DType::u32 : DType::i32;
    return convert(divide_narrow(convert(a, narrow), convert(b, narrow)), a.type());
  };
  if (known && (*known >> 31) != 0) return a / b;
  return branch(large, [&] { return a / b; }, divide_small, Expect::rarely);
}

Value divide(Value a, Value b) {
  int lanes = std::max(a.lanes(), b.lanes());
  Value by_zero = b == 0;
  Value negates = is_signed(a.type()) ? b == -1 : like(by_zero, 0);
  Value quotient = divide_safe(splat(a, lanes), splat(select(by_zero | negates, 1, b), lanes));
  return select(by_zero, 0, select(negates, -a, quotient));
}

Value remainder_of(Value a, Value b, Value quotient) { return select(b == 0, 0, a - quotient * b); }

Value floor_divide(Value a, Value b) {
  if (is_unsigned(a.type())) return divide(a, b);
  if (std::optional<int64_t> known = b.known_integer(); known > 0) {
    auto divisor = static_cast<uint64_t>(*known);
    if (std::has_single_bit(divisor)) return a >> std::countr_zero(divisor);
    Value sign = select(a < 0, like(a, -1), 0);
    return divide(a ^ sign, b) ^ sign;
  }
  Value quotient = divide(a, b);
  Value rest = remainder_of(a, b, quotient);
  return select((rest != 0) & ((rest ^ b) < 0), quotient - 1, quotient);
}

Value shift(Operation operation, Value a, Value b) {
  int last_bit = info(a.type()).bits - 1;
  Value fits = (b & ~last_bit) == 0;
  if (operation == Operation::shift_right && is_signed(a.type())) return a >> select(fits, b, last_bit);
  Value distance = b & last_bit;
  return select(fits, operation == Operation::shift_left ? a << distance : a >> distance, 0);
}

}  // namespace

Value emit_arithmetic(Operation operation, DType type, std::span<const Value> operands) {
  Value a = operands.front();
  Value b = operands.back();
  switch (operation) {
    case Operation::cast: return is_float(a.type()) && is_integer(type) ? saturate(a, type) : convert(a, type);
    case Operation::bitcast: return bitcast(a, type);
    case Operation::from_half: return without_payload(extend_half(a));
    case Operation::to_half: return round_to_half(without_payload(a));
    case Operation::select: return select(a, operands[1], operands[2]);
    case Operation::equal: return a == b;
    case Operation::not_equal: return a != b;
    case Operation::less: return a < b;
    case Operation::less_equal: return a <= b;
    case Operation::add: return a + b;
    case Operation::sub: return a - b;
    case Operation::mul: return a * b;
    case Operation::div: return is_float(type) ? a / b : divide(a, b);
    case Operation::floor_div: return floor_divide(a, b);
    case Operation::rem: return is_float(type) ? fmod(a, b) : remainder_of(a, b, divide(a, b));
    case Operation::min:
    case Operation::max: return extreme(operation, a, b);
    case Operation::neg: return -a;
    case Operation::abs: return abs(a);
    case Operation::bit_and: return a & b;
    case Operation::bit_or: return a | b;
    case Operation::bit_xor: return a ^ b;
    case Operation::bit_not: return ~a;
    case Operation::shift_left:
    case Operation::shift_right: return shift(operation, a, b);
    case Operation::floor: return floor(a);
    case Operation::ceil: return ceil(a);
    case Operation::round: return round_to_even(a);
    case Operation::sqrt: return sqrt(a);
    case Operation::pow: return pow(a, b);
    case Operation::exp: return exp(a);
    case Operation::expm1: return expm1(a);
    case Operation::log: return log(a);
    case Operation::log1p: return log1p(a);
    case Operation::sigmoid: return sigmoid(a);
    case Operation::tanh: return tanh(a);
    case Operation::erf: return erf(a);
    case Operation::erfc: return erfc(a);
    case Operation::sin: return sin(a);
    case Operation::cos: return cos(a);
    case Operation::tan: return tan(a);
    case Operation::asin: return asin(a);
    case Operation::acos: return acos(a);
    case Operation::atan: return atan(a);
    case Operation::sinh: return sinh(a);
    case Operation::cosh: return cosh(a);
    case Operation::asinh: return asinh(a);
    case Operation::acosh: return acosh(a);
    case Operation::atanh: return atanh(a);
    default:
      throw Error(ErrorCode::internal, "this is a bug in Pliant, please report it: {} is not arithmetic",
                  info(operation).name);
  }
}

Value reduction_identity(const Step& reduction, Value neighbor, int lanes) {
  if (reduction.operation == Operation::reduce_min) return splat(highest(neighbor, reduction.type), lanes);
  if (reduction.operation == Operation::reduce_max) return splat(lowest(neighbor, reduction.type), lanes);
  return like(constant(neighbor, reduction.type, 0, lanes), reduction.operation == Operation::reduce_product ? 1 : 0);
}

Value reduction_combine(const Step& reduction, Value a, Value b) {
  if (reduction.operation == Operation::reduce_sum) return a + b;
  if (reduction.operation == Operation::reduce_product) return a * b;
  return extreme(reduction.operation == Operation::reduce_min ? Operation::min : Operation::max, a, b);
}

}  // namespace pliant::codegen
