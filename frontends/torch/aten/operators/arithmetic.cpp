// Arithmetic, comparisons and logic, on tensors and on Python's numbers alike.
#include "compiler/operators/arithmetic.h"

#include <cmath>

#include "compiler/operators/operands.h"
#include "compiler/operators/reduce.h"
#include "frontends/torch/aten/promotion.h"

namespace pliant::torch_import::arithmetic_family {
namespace {

template <Operation kOperation, Domain kDomain = Domain::any>
Result plain(Call& c) {
  return pointwise(c, c.values(), kDomain, [](const Exprs& e) { return apply(kOperation, e); });
}

template <Operation kOperation>
Result swapped(Call& c) {
  return pointwise(c, c.values(), Domain::any, [](const Exprs& e) { return apply(kOperation, {e[1], e[0]}); });
}

Result with_scaled(Call& c, Operation operation, const Objects& operands) {
  return pointwise(c, operands, Domain::numbers, [&](const Exprs& e) {
    return apply(operation, {e[0], identical(c["alpha"], Integer{1}) ? e[1] : e[1] * c.scalar("alpha", e[1].type())});
  });
}

Result add_or_subtract(Call& c, Operation operation) { return with_scaled(c, operation, {c["self"], c["other"]}); }
Result subtract_from_other(Call& c) { return with_scaled(c, Operation::sub, {c["other"], c["self"]}); }

// Kernels give 0 where PyTorch raises an error.
void require_divisor(Call& c) {
  if (is_float(result_type(c.context, {c["self"], c["other"]}))) return;
  const Value divisor = c.operand("other", DType::i64);
  const auto is_zero = [](const Expr& e) { return equal(e, 0); };
  const Dim has_zero =
      divisor.rank() == 0
          ? equal(c.b.element(divisor), 0)
          : c.b.element(reduce(c.b, Operation::reduce_max, divisor, axes_from(divisor.rank(), 0), is_zero));
  c.b.require(negate(has_zero), "integer division by zero");
}

Expr truncated(const Expr& x) { return is_float(x.type()) ? select(x < 0, ceil(x), floor(x)) : x; }

// As Python's //, which agrees with its %: 1 // 0.1 is 9.
Expr floor_quotient(const Expr& a, const Expr& b) {
  if (!is_float(a.type())) return floor_div(a, b);
  return select(equal(b, 0), a / b,
                round((a - rem(a, b)) / b) - select(equal(floor_mod(a, b), rem(a, b)), constant(a.type(), 0), 1));
}

Expr truncated_quotient(const Expr& a, const Expr& b) { return truncated(a / b); }

Result divide_wholly(Call& c, Expr (*result_of)(const Expr&, const Expr&)) {
  require_divisor(c);
  return pointwise(c, {c["self"], c["other"]}, Domain::numbers, [&](const Exprs& e) { return result_of(e[0], e[1]); });
}

Result divide(Call& c) {
  if (c.has("rounding_mode"))
    return divide_wholly(c, c.choice("rounding_mode", {"trunc", "floor"}) == 0 ? truncated_quotient : floor_quotient);
  return pointwise(c, {c["self"], c["other"]}, Domain::floats, [](const Exprs& e) { return e[0] / e[1]; });
}

Result raise_to_power(Call& c) {
  constexpr int64_t kMostFactors = 8;
  const Integer* whole = c["exponent"].get_if<Integer>();
  const int64_t factors = whole ? whole->value.constant().value_or(-1) : -1;
  const bool is_python = c["self"].is_number() && c["exponent"].is_number();
  return pointwise(c, c.values(), is_python && factors < 0 ? Domain::floats : Domain::numbers, [&](const Exprs& e) {
    if (factors < 1 || factors > kMostFactors) return power(e[0], e[1]);
    Expr result = e[0];
    for (int64_t i = 1; i < factors; ++i) result = result * e[0];
    return result;
  });
}

Result bound(Call& c) {
  Objects operands{c["self"]};
  for (const char* side : {"min", "max"})
    if (c.has(side)) operands.push_back(c[side]);
  return pointwise(c, operands, Domain::any, [&](const Exprs& e) {
    const Expr raised = c.has("min") ? max(e[0], e[1]) : e[0];
    return c.has("max") ? min(raised, e.back()) : raised;
  });
}

Result round_whole(Call& c, Expr (*rounded)(const Expr&)) {
  const Object result = pointwise(c, {c["self"]}, Domain::any,
                                  [&](const Exprs& e) { return is_float(e[0].type()) ? rounded(e[0]) : e[0]; });
  return result.is<Real>() ? python_number(c.context, cast(result.number(), DType::i64)) : result;
}

// Python rounds the exact product, where PyTorch rounds one that is rounded already: round(0.35, 1) is 0.3.
Expr round_exact_product(const Expr& x, const Expr& scale) {
  constexpr int64_t kLowBits = 27;
  const Expr high = bitcast(bitcast(x, DType::i64) >> kLowBits << kLowBits, DType::f64), below = floor(x * scale);
  const Expr excess = (high * scale - (below + 0.5)) + (x - high) * scale;
  return select(equal(excess, 0) | ~(abs(below) < 0x1p52), round(x * scale), select(excess > 0, below + 1, below));
}

// The nearest multiple of `unit`, or the even one of two.
Expr round_to_multiple(const Expr& x, const Expr& unit) {
  const Expr below = floor_div(x, unit), twice_excess = 2 * (x - below * unit);
  return (below + cast(twice_excess + (below & 1) > unit, DType::i64)) * unit;
}

Result round_to_decimals(Call& c) {
  const std::optional<double> known = c.number_if_known("decimals");
  const Expr decimals = c.scalar("decimals", DType::f64);
  const Expr wide_scale = known ? constant(DType::f64, std::pow(10.0, std::abs(*known)))
                                : round(pow(constant(DType::f64, 10), abs(decimals)));
  return pointwise(c, {c["self"]}, Domain::any, [&](const Exprs& e) {
    if (c["self"].is<Integer>())
      return select((wide_scale > 1e18) & (decimals < 0), 0,
                    round_to_multiple(e[0], cast(select(decimals < 0, min(wide_scale, 1e18), 1), DType::i64)));
    if (!is_float(e[0].type())) return e[0];
    const Expr scale = cast(wide_scale, e[0].type());
    const Expr units = c["self"].is<Real>() ? round_exact_product(e[0], scale) : round(e[0] * scale);
    return select(decimals > 0, units / scale, round(e[0] / scale) * scale);
  });
}

// Euclid's algorithm, until every pair is done.
Result greatest_common_divisor(Call& c) {
  const DType dtype = result_type(c.context, {c["self"], c["other"]});
  if (is_float(dtype)) throw Error(ErrorCode::model, "expected integers, found {}", dtype);
  const Values given{c.operand("self", DType::i64), c.operand("other", DType::i64)};
  const Values start{elementwise(c.b, given, [](const Exprs& e) { return abs(e[0]); }),
                     elementwise(c.b, given, [](const Exprs& e) { return abs(e[1]); })};
  constexpr int64_t kMostSteps = 93;  // Which the largest Fibonacci numbers take.
  const Values last = c.b.loop(kMostSteps, start, [&](const Dim&, const Values& pair) {
    const Value larger = over_first(c.b, pair, [](const Exprs& e) { return select(equal(e[1], 0), e[0], e[1]); });
    const Value rest = over_first(c.b, pair, [](const Exprs& e) { return rem(e[0], max(e[1], 1)); });
    return Builder::Iteration{
        .carried = {larger, rest},
        .proceed = less(0, c.b.element(reduce(c.b, Operation::reduce_max, flat(c.b, rest), {1})))};
  });
  return cast(c.b, last[0], dtype);
}

Result least_common_multiple(Call& c) {
  return pointwise(c, {c["self"], c["other"], c.apply("gcd", c.values())}, Domain::any,
                   [](const Exprs& e) { return abs(e[0] / max(e[2], 1) * e[1]); });
}

template <Operation kOperation>
Result logical(Call& c) {
  return pointwise(c, c.values(), Domain::any, [](Exprs e) {
    for (Expr& each : e) each = cast(each, DType::boolean);
    return apply(kOperation, e);
  });
}

Result choose(Call& c) {
  const DType dtype = result_type(c.context, {c["self"], c["other"]});
  const bool is_default = c["self"].is_number() && c["other"].is_number() && is_float(dtype);
  const auto side = [&](std::string_view name) { return c.operand(name, is_default ? DType::f32 : dtype); };
  return elementwise(c.b, {c.tensor("condition"), side("self"), side("other")},
                     [](const Exprs& e) { return select(cast(e[0], DType::boolean), e[1], e[2]); });
}

Result masked_fill(Call& c) {
  const Expr value = c.scalar("value", c.ref().dtype);
  return elementwise(c.b, {c.tensor(), c.tensor("mask")},
                     [&](const Exprs& e) { return select(cast(e[1], DType::boolean), value, e[0]); });
}

Result add_combined(Call& c, Operation operation) {
  return pointwise(c, {c["self"], c["tensor1"], c["tensor2"]}, Domain::numbers, [&](const Exprs& e) {
    const Expr scaled = c.scalar("value", e[0].type()) * e[1];
    return e[0] + apply(operation, {scaled, e[2]});
  });
}

Result interpolate(Call& c) {
  return pointwise(c, c.values(), Domain::floats, [](const Exprs& e) {
    return select(abs(e[2]) < 0.5, e[0] + e[2] * (e[1] - e[0]), e[1] - (e[1] - e[0]) * (1 - e[2]));
  });
}

Result extreme_number(Call& c, Operation operation) {
  return pointwise(c, c.values(), Domain::any, [&](const Exprs& e) {
    return select(is_nan(e[0]), e[1], select(is_nan(e[1]), e[0], apply(operation, e)));
  });
}

using enum Operation;

const OperatorFamily kFamily{
    {"(Tensor self, Tensor other)", {{"gcd", greatest_common_divisor}, {"lcm", least_common_multiple}}},
    {"(Operand self, Operand other, Scalar alpha=1)",
     {{"add", with<add_or_subtract, add>},
      {"sub|subtract", with<add_or_subtract, sub>},
      {"rsub", subtract_from_other}}},
    {"mul|multiply(Operand self, Operand other)", plain<mul, Domain::numbers>},
    {"(Operand self, Operand other, *, str? rounding_mode=None)",
     {{"div|divide|true_divide", divide}, {"floor_divide|floordiv", with<divide_wholly, floor_quotient>}}},
    {"(Operand self, Operand other)",
     {{"remainder", with<divide_wholly, floor_mod>}, {"fmod", with<divide_wholly, pliant::rem>}}},
    {"pow(Operand self, Operand exponent)", raise_to_power},
    {"square(Tensor self, *, int exponent=2)", raise_to_power},
    {"neg|negative(Operand self)", plain<neg, Domain::numbers>},
    {"abs|absolute|fabs(Operand self)", plain<Operation::abs, Domain::numbers>},
    {"(Operand self)",
     {{"floor", with<round_whole, pliant::floor>},
      {"ceil", with<round_whole, pliant::ceil>},
      {"trunc|fix", with<round_whole, truncated>}}},
    {"round|special_round(Operand self, int decimals=0)", round_to_decimals},
    {"(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1)",
     {{"addcmul", with<add_combined, mul>}, {"addcdiv", with<add_combined, Operation::div>}}},
    {"lerp(Tensor self, Tensor end, Operand weight)", interpolate},

    {"min|minimum(Tensor self, Tensor other)", plain<Operation::min>},
    {"max|maximum(Tensor self, Tensor other)", plain<Operation::max>},
    {"min|sym_min(Scalar a, Scalar b)", plain<Operation::min>},
    {"max|sym_max(Scalar a, Scalar b)", plain<Operation::max>},
    {"(Tensor self, Tensor other)",
     {{"fmin", with<extreme_number, Operation::min>}, {"fmax", with<extreme_number, Operation::max>}}},
    {"clamp|clip(Tensor self, Operand? min=None, Operand? max=None)", bound},
    {"clamp_min(Tensor self, Operand min)", bound},
    {"clamp_max(Tensor self, Operand max)", bound},
    {"where(Tensor condition, Operand self, Operand other)", choose},
    {"masked_fill(Tensor self, Tensor mask, Operand value)", masked_fill},

    {"eq(Operand self, Operand other)", plain<Operation::equal>},
    {"ne|not_equal(Operand self, Operand other)", plain<Operation::not_equal>},
    {"lt|less(Operand self, Operand other)", plain<Operation::less>},
    {"le|less_equal(Operand self, Operand other)", plain<Operation::less_equal>},
    {"gt|greater(Operand self, Operand other)", swapped<Operation::less>},
    {"ge|greater_equal(Operand self, Operand other)", swapped<Operation::less_equal>},

    {"bitwise_and|__and__(Operand self, Operand other)", plain<bit_and>},
    {"bitwise_or|__or__(Operand self, Operand other)", plain<bit_or>},
    {"bitwise_xor|__xor__(Operand self, Operand other)", plain<bit_xor>},
    {"bitwise_not(Operand self)", plain<bit_not>},
    {"bitwise_left_shift|__lshift__(Operand self, Operand other)", plain<shift_left>},
    {"bitwise_right_shift|__rshift__(Operand self, Operand other)", plain<shift_right>},
    {"logical_and(Tensor self, Tensor other)", logical<bit_and>},
    {"logical_or(Tensor self, Tensor other)", logical<bit_or>},
    {"logical_xor(Tensor self, Tensor other)", logical<bit_xor>},
    {"logical_not(Tensor self)", logical<bit_not>},
};

}  // namespace
}  // namespace pliant::torch_import::arithmetic_family
