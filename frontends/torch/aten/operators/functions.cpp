// Mathematical functions, and tests for special values.
#include <cfloat>
#include <cmath>
#include <numbers>

#include "compiler/operators/arithmetic.h"
#include "compiler/operators/normalization.h"
#include "compiler/operators/reduce.h"
#include "compiler/operators/special_functions.h"
#include "frontends/torch/aten/promotion.h"

namespace pliant::torch_import::functions_family {
namespace {

Result built_in(Call& c, Operation operation) {
  return pointwise(c, c.values(), Domain::floats, [&](const Exprs& e) { return apply(operation, e); });
}

template <auto kFunction, Domain kDomain = Domain::floats>
Result unary(Call& c) {
  return pointwise(c, c.values(), kDomain, [](const Exprs& e) { return kFunction(e[0]); });
}

template <auto kFunction, Domain kDomain = Domain::floats>
Result binary(Call& c) {
  return pointwise(c, c.values(), kDomain, [](const Exprs& e) { return kFunction(e[0], e[1]); });
}

Expr binary_log_add_exp(const Expr& a, const Expr& b) {
  return select(equal(a, b), a + 1, max(a, b) + log1p(pow(constant(a.type(), 2), -abs(a - b))) * std::numbers::log2e);
}

Expr step_at_zero(const Expr& x, const Expr& at_zero) { return select(equal(x, 0), at_zero, cast(x > 0, x.type())); }
Expr times_power_of_two(const Expr& x, const Expr& exponent) { return x * pow(constant(x.type(), 2), exponent); }
Expr entropy_term(const Expr& x) { return select(x < 0, -HUGE_VAL, select(equal(x, 0), 0, -x * log(x))); }
Expr times_log1p(const Expr& x, const Expr& y) { return select(equal(x, 0) & ~is_nan(y), 0, x * log1p(y)); }
Expr times_log(const Expr& x, const Expr& y) { return select(equal(x, 0) & ~is_nan(y), 0, x * log(y)); }
Expr log_in_base(const Expr& x, const Expr& base) { return log(x) / log(base); }

// The logarithm of a power of the base is whole, which a quotient of two rounded ones need not be.
Expr exact_log(const Expr& x, double base) {
  const Expr wide = cast(x, DType::f64);
  Expr quotient = log(wide) / std::log(base);
  if (x.type() != DType::f64) return quotient;  // Rounding to f32 sees to that.
  return select(equal(pow(constant(DType::f64, base), round(quotient)), wide), round(quotient), quotient);
}

Expr log2(const Expr& x) { return exact_log(x, 2); }
Expr log10(const Expr& x) { return exact_log(x, 10); }
Expr exp2(const Expr& x) { return pow(constant(x.type(), 2), x); }
Expr rsqrt(const Expr& x) { return 1 / sqrt(x); }
Expr reciprocal(const Expr& x) { return 1 / x; }
Expr signum(const Expr& x) { return select(is_nan(x), 0, sign(x)); }
Expr fraction(const Expr& x) { return x - select(x < 0, ceil(x), floor(x)); }
Expr sinc(const Expr& x) { return select(equal(x, 0), 1, sin(x * std::numbers::pi) / (x * std::numbers::pi)); }
Expr radians(const Expr& x) { return x * (std::numbers::pi / 180); }
Expr degrees(const Expr& x) { return x * (180 / std::numbers::pi); }
Expr is_infinite(const Expr& x) { return equal(abs(x), HUGE_VAL); }
Expr is_finite(const Expr& x) { return abs(x) < HUGE_VAL; }
Expr is_highest(const Expr& x) { return equal(x, HUGE_VAL); }
Expr is_lowest(const Expr& x) { return equal(x, -HUGE_VAL); }

Result logit(Call& c) {
  return pointwise(c, {c["self"]}, Domain::floats, [&](const Exprs& e) {
    const Expr p = c.has("eps") ? clamp(e[0], c.scalar("eps", e[0].type()), 1 - c.scalar("eps", e[0].type())) : e[0];
    return log(p / (1 - p));
  });
}

enum class Growth : uint8_t { kept, divided_out };

// The modified Bessel function of order 0: its power series, and for large arguments its asymptotic one.
Result bessel_i0(Call& c, Growth growth) {
  constexpr double kLarge = 25;
  constexpr int kPowerTerms = 40, kAsymptoticTerms = 16;
  return pointwise(c, {c["self"]}, Domain::floats, [&](const Exprs& e) {
    const Expr x = abs(cast(e[0], DType::f64)), quarter_square = x * x / 4, inverse = 1 / x;
    Expr near = constant(DType::f64, 1), far = near;
    for (int k = kPowerTerms; k > 0; --k) near = 1 + near * quarter_square * (1.0 / (k * k));
    for (int k = kAsymptoticTerms; k > 0; --k) far = 1 + far * inverse * ((2 * k - 1) * (2 * k - 1) / (8.0 * k));
    far = far / sqrt(2 * std::numbers::pi * x);
    return growth == Growth::kept ? select(x < kLarge, near, far * exp(x)) : select(x < kLarge, near * exp(-x), far);
  });
}

Result mantissa_and_exponent(Call& c) {
  constexpr int64_t kFractionBits = 52, kExponentMask = 0x7ff, kExponentOfHalf = 1022, kLift = 54;
  const Value x = in_working_type(c.b, c.tensor());
  const auto part = [&](bool is_exponent) {
    return over_first(c.b, {x}, [&](const Exprs& e) {
      const Expr wide = cast(e[0], DType::f64), is_subnormal = abs(wide) < DBL_MIN;
      const Expr is_ordinary = is_finite(wide) & not_equal(wide, 0);
      const Expr bits = bitcast(select(is_subnormal, wide * std::ldexp(1.0, kLift), wide), DType::i64);
      const Expr exponent = ((bits >> kFractionBits) & kExponentMask) - kExponentOfHalf;
      if (is_exponent)
        return cast(select(is_ordinary, select(is_subnormal, exponent - kLift, exponent), 0), DType::i32);
      return select(is_ordinary, cast(bitcast(bits - (exponent << kFractionBits), DType::f64), x.dtype()), e[0]);
    });
  };
  return Values{part(false), part(true)};
}

Result multivariate_log_gamma(Call& c) {
  constexpr int64_t kMostTerms = 64;
  const int64_t p = c.known("p");
  if (p < 1 || p > kMostTerms)
    throw Error(ErrorCode::unsupported, "expected `p` from 1 to {}, found {}", kMostTerms, p);
  Object total = Real::of(static_cast<double>(p * (p - 1)) / 4 * std::log(std::numbers::pi));
  for (int64_t i = 0; i < p; ++i) {
    const Object lowered = c.apply("sub", {c["self"], Real::of(static_cast<double>(i) / 2)});
    total = c.apply("add", {c.apply("lgamma", {lowered}), total});
  }
  return total;
}

Result nan_to_num(Call& c) {
  const double largest = largest_finite(c.ref().dtype);
  return pointwise(c, {c["self"]}, Domain::any, [&](const Exprs& e) {
    if (!is_float(e[0].type())) return e[0];
    const auto given = [&](std::string_view name, double otherwise) {
      return c.has(name) ? c.scalar(name, e[0].type()) : constant(e[0].type(), otherwise);
    };
    return select(
        is_nan(e[0]), given("nan", 0),
        select(is_infinite(e[0]), select(e[0] > 0, given("posinf", largest), given("neginf", -largest)), e[0]));
  });
}

Result is_close(Call& c) {
  const bool equal_nan = c.flag("equal_nan");
  return pointwise(c, {c["self"], c["other"]}, Domain::floats, [&](const Exprs& e) {
    const Expr error = abs(e[0] - e[1]);
    const Expr close =
        equal(e[0], e[1]) |
        (is_finite(error) & (error <= c.scalar("atol", error.type()) + abs(c.scalar("rtol", error.type()) * e[1])));
    return equal_nan ? close | (is_nan(e[0]) & is_nan(e[1])) : close;
  });
}

const OperatorFamily kFamily{
    {"(Tensor self)",
     {{"i0|special_i0", with<bessel_i0, Growth::kept>}, {"special_i0e", with<bessel_i0, Growth::divided_out>}}},
    {"frexp(Tensor self)", mantissa_and_exponent, kInFloat32},
    {"sqrt(Operand self)", with<built_in, Operation::sqrt>},
    {"exp(Operand self)", with<built_in, Operation::exp>},
    {"expm1|special_expm1(Operand self)", with<built_in, Operation::expm1>},
    {"log(Operand self)", with<built_in, Operation::log>},
    {"log1p|special_log1p(Operand self)", with<built_in, Operation::log1p>},
    {"erf|special_erf(Operand self)", with<built_in, Operation::erf>},
    {"erfc|special_erfc(Operand self)", with<built_in, Operation::erfc>},
    {"sigmoid|special_expit(Operand self)", with<built_in, Operation::sigmoid>},
    {"sin(Operand self)", with<built_in, Operation::sin>},
    {"cos(Operand self)", with<built_in, Operation::cos>},
    {"tan(Operand self)", with<built_in, Operation::tan>},
    {"asin|arcsin(Operand self)", with<built_in, Operation::asin>},
    {"acos|arccos(Operand self)", with<built_in, Operation::acos>},
    {"atan|arctan(Operand self)", with<built_in, Operation::atan>},
    {"sinh(Operand self)", with<built_in, Operation::sinh>},
    {"cosh(Operand self)", with<built_in, Operation::cosh>},
    {"tanh(Operand self)", with<built_in, Operation::tanh>},
    {"asinh|arcsinh(Operand self)", with<built_in, Operation::asinh>},
    {"acosh|arccosh(Operand self)", with<built_in, Operation::acosh>},
    {"atanh|arctanh(Operand self)", with<built_in, Operation::atanh>},
    {"log(Scalar a, Scalar b)", binary<log_in_base>},
    {"log2(Operand self)", unary<log2>},
    {"log10(Operand self)", unary<log10>},
    {"exp2|special_exp2(Operand self)", unary<exp2>},
    {"rsqrt(Tensor self)", unary<rsqrt>},
    {"reciprocal(Tensor self)", unary<reciprocal>},
    {"sign|sgn(Tensor self)", unary<signum, Domain::numbers>},
    {"frac(Tensor self)", unary<fraction>},
    {"sinc|special_sinc(Tensor self)", unary<sinc>},
    {"deg2rad|radians(Operand self)", unary<radians>},
    {"rad2deg|degrees(Operand self)", unary<degrees>},
    {"logit|special_logit(Tensor self, float? eps=None)", logit},
    {"atan2|arctan2(Operand self, Operand other)", binary<angle_of>},
    {"hypot(Operand self, Operand other)", binary<hypotenuse>},
    {"logaddexp(Tensor self, Tensor other)", binary<log_add_exp>},
    {"logaddexp2(Tensor self, Tensor other)", binary<binary_log_add_exp>},
    {"xlogy|special_xlogy(Operand self, Operand other)", binary<times_log>},
    {"special_xlog1py(Operand self, Operand other)", binary<times_log1p>},
    {"special_entr(Tensor self)", unary<entropy_term>},
    {"ldexp(Operand self, Operand other)", binary<times_power_of_two>},
    {"heaviside(Tensor self, Tensor values)", binary<step_at_zero, Domain::numbers>},
    {"lgamma|special_gammaln(Operand self)", unary<log_gamma>},
    {"mvlgamma|special_multigammaln(Tensor self, int p)", multivariate_log_gamma},
    {"digamma|special_digamma|special_psi(Tensor self)", unary<digamma>},
    {"erfinv|special_erfinv(Tensor self)", unary<inverse_erf>},
    {"special_ndtr(Tensor self)", unary<normal_cdf>},
    {"special_log_ndtr(Tensor self)", unary<log_normal_cdf>},
    {"special_ndtri(Tensor self)", unary<normal_quantile>},
    {"copysign(Operand self, Operand other)", binary<with_sign_of>},

    {"isnan(Operand self)", unary<is_nan>},
    {"isinf(Operand self)", unary<is_infinite>},
    {"isfinite(Operand self)", unary<is_finite>},
    {"isposinf(Tensor self)", unary<is_highest>},
    {"isneginf(Tensor self)", unary<is_lowest>},
    {"signbit(Tensor self)", unary<has_sign_bit, Domain::numbers>},
    {"nan_to_num(Tensor self, float? nan=None, float? posinf=None, float? neginf=None)", nan_to_num},
    {"isclose(Tensor self, Tensor other, float rtol=1e-05, float atol=1e-08, bool equal_nan=False)", is_close},
};

}  // namespace
}  // namespace pliant::torch_import::functions_family
