#include <cmath>

#include "compiler/codegen/function.h"
#include "compiler/codegen/math/float_layout.h"
#include "compiler/codegen/math/functions.h"

namespace pliant::codegen {
namespace {

// Exact while the quotient is a whole number that the type can hold. Rounding may make it too large by one.
Value short_remainder(Value a, Value divisor) {
  Value rest = fma(-floor(a / divisor), divisor, a);
  return select(a < divisor, a, select(rest < 0, rest + divisor, rest));
}

}  // namespace

Value fmod(Value x, Value y) {
  Value a = abs(x), b = abs(y);
  // Long division, with digits of 3 * third bits. A digit's weight may be out of the type's range, but not its cube
  // root.
  const int third = (fraction_bits(x) - 2) / 3;
  const int top = (2 * exponent_bias(x) + fraction_bits(x)) / (3 * third);
  auto remove_digit = [&](Value done, Values rest) {
    Value root = power_of_two(convert((top - done) * third + exponent_bias(x), to_bits(x).type()));
    Value divisor = b * root * root * root;
    return branch_values(
        any_lane(rest[0] >= divisor), [&] { return Values{short_remainder(rest[0], divisor)}; }, [&] { return rest; });
  };
  Value is_long = a > b * std::ldexp(1.0, 3 * third);
  a = splat(a, is_long.lanes());
  auto shortened = [&] {
    return loop(constant(x, DType::i64, 0), constant(x, DType::i64, top), 1, {a}, remove_digit)[0];
  };
  return copysign(short_remainder(branch(any_lane(is_long), shortened, [&] { return a; }, Expect::rarely), b), x);
}

}  // namespace pliant::codegen
