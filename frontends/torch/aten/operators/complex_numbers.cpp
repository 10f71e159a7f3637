// Making complex tensors, taking them apart, and the functions of them that are not linear.
#include <cmath>
#include <numbers>

#include "compiler/operators/arithmetic.h"
#include "frontends/torch/aten/complex.h"
#include "frontends/torch/aten/promotion.h"
#include "frontends/torch/aten/table.h"
#include "frontends/torch/aten/views.h"

namespace pliant::torch_import::complex_numbers_family {
namespace {

using Numbers = std::vector<ComplexExpr>;

// `pointwise` for operands of which some are complex, and a result that is not.
Object real_result(Call& c, const Objects& operands, const std::function<Expr(const Numbers&)>& compute) {
  Objects parts;
  for (const Object& operand : operands) {
    parts.push_back(complex_part(c.context, operand, 0));
    parts.push_back(is_complex(c.context, operand) ? complex_part(c.context, operand, 1) : Integer{0});
  }
  return pointwise(c, parts, Domain::floats, [&](const Exprs& e) {
    Numbers numbers;
    for (size_t i = 0; i < e.size(); i += 2) numbers.push_back({e[i], e[i + 1]});
    return compute(numbers);
  });
}

TensorRef complex_result(Call& c, const Objects& operands, const std::function<ComplexExpr(const Numbers&)>& compute) {
  const Object re = real_result(c, operands, [&](const Numbers& z) { return compute(z).re; });
  return from_parts(c.context, re, real_result(c, operands, [&](const Numbers& z) { return compute(z).im; }));
}

template <auto kFunction>
Object to_complex(Call& c, const RealForm&) {
  return complex_result(c, {c["self"]}, [](const Numbers& z) { return kFunction(z[0]); });
}

template <auto kFunction>
Object to_real(Call& c, const RealForm&) {
  return real_result(c, {c["self"]}, [](const Numbers& z) { return kFunction(z[0]); });
}

Expr magnitude(const ComplexExpr& z) { return hypotenuse(z.re, z.im); }
Expr phase(const ComplexExpr& z) { return angle_of(z.im, z.re); }
Expr has_nan(const ComplexExpr& z) { return is_nan(z.re) | is_nan(z.im); }
Expr has_infinity(const ComplexExpr& z) { return equal(abs(z.re), HUGE_VAL) | equal(abs(z.im), HUGE_VAL); }
Expr is_finite(const ComplexExpr& z) { return ~(has_nan(z) | has_infinity(z)); }
Expr is_real(const ComplexExpr& z) { return equal(z.im, 0); }
Expr are_equal(const Numbers& z) { return equal(z[0].re, z[1].re) & equal(z[0].im, z[1].im); }
Expr differ(const Numbers& z) { return ~are_equal(z); }

ComplexExpr over(const ComplexExpr& z, const Expr& divisor) { return {z.re / divisor, z.im / divisor}; }
ComplexExpr times_i(const ComplexExpr& z) { return {-z.im, z.re}; }
ComplexExpr over_i(const ComplexExpr& z) { return {z.im, -z.re}; }
ComplexExpr conjugate(const ComplexExpr& z) { return {z.re, -z.im}; }
ComplexExpr reciprocal(const ComplexExpr& z) { return complex_constant(z.re.type(), 1) / z; }
ComplexExpr rsqrt(const ComplexExpr& z) { return reciprocal(complex_sqrt(z)); }
ComplexExpr direction(const ComplexExpr& z) { return over(z, select(equal(magnitude(z), 0), 1, magnitude(z))); }
ComplexExpr log2(const ComplexExpr& z) { return over(complex_log(z), std::numbers::ln2); }
ComplexExpr log10(const ComplexExpr& z) { return over(complex_log(z), std::numbers::ln10); }
ComplexExpr sine(const ComplexExpr& z) { return over_i(complex_sinh(times_i(z))); }
ComplexExpr cosine(const ComplexExpr& z) { return complex_cosh(times_i(z)); }
ComplexExpr tangent(const ComplexExpr& z) { return over_i(complex_tanh(times_i(z))); }

ComplexExpr logistic(const ComplexExpr& z) {
  const ComplexExpr centred = over(complex_tanh(over(z, 2)), 2);
  return {centred.re + 0.5, centred.im};
}

Object divide(Call& c, const RealForm&) {
  if (c.has("rounding_mode")) throw Error(ErrorCode::model, "a complex quotient cannot be rounded");
  const bool is_by_real = !is_complex(c.context, c["other"]);
  return complex_result(c, {c["self"], c["other"]},
                        [&](const Numbers& z) { return is_by_real ? over(z[0], z[1].re) : z[0] / z[1]; });
}

Object raise_to_power(Call& c, const RealForm&) {
  constexpr double kMostFactors = 4;
  const Object& exponent = c["exponent"];
  const double known = exponent.is_number() ? c.context.real(exponent.number()).known().value_or(0) : 0;
  return complex_result(c, {c["self"], exponent}, [&](const Numbers& z) {
    if (known == 0 || known != std::round(known) || std::abs(known) > kMostFactors) return complex_power(z[0], z[1]);
    ComplexExpr result = z[0];
    for (int factors = 1; factors < std::abs(known); ++factors) result = result * z[0];
    return known < 0 ? reciprocal(result) : result;
  });
}

// In PyTorch this is a view, so neither may be read after a write to the other.
TensorRef conjugate_view(Call& c, const Object& x) {
  const TensorRef result = complex_result(c, {x}, [](const Numbers& z) { return conjugate(z[0]); });
  c.context.heap.may_share(result.storage, x.as<TensorRef>("a tensor").storage);
  return result;
}

Object conjugate_dot(Call& c, const RealForm&) {
  return call_operator(c.context, "dot", {{call_operator(c.context, "conj", {{c["self"]}}), c["other"]}});
}

Object all_equal(Call& c, const RealForm& real) {
  const auto match = [&](int part) {
    return real({complex_part(c.context, c["self"], part), complex_part(c.context, c["other"], part)}).integer();
  };
  return Boolean{both(match(0), match(1))};
}

Objects with_self(Call& c, const Object& self) { return replaced(c.values(), 0, self); }

// A norm of the magnitudes, which those that come from singular values are not.
Object norm(Call& c, const RealForm& real, bool two_axes_are_matrix) {
  const size_t axes = c.has("dim") ? c.items("dim").size() : c.shape().size();
  const bool is_frobenius = !c.has("ord") || identical(c["ord"], Text{"fro"});
  if (!is_frobenius && (c["ord"].is<Text>() || (two_axes_are_matrix && axes != 1)))
    throw Error(ErrorCode::unsupported, "of the norms of a complex matrix, only Frobenius' is supported");
  return real(with_self(c, to_real<magnitude>(c, real)));
}

Object are_close(Call& c, const RealForm&) {
  const bool equal_nan = c.flag("equal_nan");
  return real_result(c, {c["self"], c["other"]}, [&](const Numbers& z) {
    const Expr error = hypotenuse(z[0].re - z[1].re, z[0].im - z[1].im);
    const Expr allowed = c.scalar("atol", error.type()) + abs(c.scalar("rtol", error.type()) * magnitude(z[1]));
    const Expr close = are_equal(z) | ((error < HUGE_VAL) & (error <= allowed));
    return equal_nan ? close | (has_nan(z[0]) & has_nan(z[1])) : close;
  });
}

// The variances of the parts add up.
Object spread(Call& c, const RealForm& real, std::string_view combined) {
  const Object re = real(with_self(c, complex_part(c.context, c["self"], 0)));
  return call_operator(c.context, combined, {{re, real(with_self(c, complex_part(c.context, c["self"], 1)))}});
}

TensorRef view_as_real(Call& c) {
  if (!c.ref().is_complex) throw Error(ErrorCode::model, "expected a complex tensor, found one of {}", c.ref().dtype);
  return c.ref().as_real();
}

TensorRef view_of_part(Call& c, int part) {
  TensorRef view = selected(c.context, view_as_real(c), std::ssize(c.shape()), part);
  view.is_number = c.ref().is_number;
  return view;
}

Result view_as_complex(Call& c) {
  const TensorRef& x = c.ref();
  const Dims shape = c.shape();
  if (shape.empty() || (x.dtype != DType::f32 && x.dtype != DType::f64))
    throw Error(ErrorCode::model, "expected f32 or f64 with a last axis of size 2, found {}", c.tensor().type());
  c.b.require_equal(2, shape.back(), "expected a last axis of size {}, found {}");
  if (shape.back() == 2) return x.as_complex();
  return c.context.view(x, {replaced(shape, std::ssize(shape) - 1, 2), std::identity()}).as_complex();
}

Result from_cartesian(Call& c) {
  return complex_result(c, c.values(), [](const Numbers& z) { return ComplexExpr{z[0].re, z[1].re}; });
}

Result from_polar(Call& c) {
  return complex_result(c, c.values(),
                        [](const Numbers& z) { return ComplexExpr{z[0].re * cos(z[1].re), z[0].re * sin(z[1].re)}; });
}

Result python_complex(Call& c) {
  return complex_number(c.context, c.scalar("real", DType::f64), c.scalar("imag", DType::f64));
}

Result angle_of_real(Call& c) {
  return pointwise(c, c.values(), Domain::floats, [](const Exprs& e) {
    return select(is_nan(e[0]), e[0], select(e[0] < 0, constant(e[0].type(), std::numbers::pi), 0));
  });
}

const OperatorFamily kFamily{
    {"complex(Tensor real, Tensor imag)", from_cartesian},
    {"polar(Tensor abs, Tensor angle)", from_polar},
    {"Complex(Operand real, Operand imag=0)", python_complex},
    {"view_as_complex(Tensor self)", view_as_complex},
    {"(Tensor self)", {{"view_as_real", with<view_as_real>}, {"imag", with<view_of_part, 1>}}},
    {"angle(Tensor self)", angle_of_real},
    {"_conj|conj_physical|_conj_physical(Tensor self)", [](Call& c) -> Result { return c["self"]; }},
    {"isreal(Tensor self)", [](Call& c) -> Result { return fill(c.b, c.shape(), constant(DType::boolean, 1)); }},
};

const ComplexRules kRules{
    {"view_as_real|imag|allclose", unchanged},
    {"real", [](Call& c, const RealForm&) -> Object { return view_of_part(c, 0); }},
    {"conj|_conj", [](Call& c, const RealForm&) -> Object { return conjugate_view(c, c["self"]); }},
    {"mH|adjoint|matrix_H",
     [](Call& c, const RealForm& real) -> Object { return conjugate_view(c, real(c.values())); }},
    {"conj_physical|_conj_physical", to_complex<conjugate>},
    {"abs|absolute", to_real<magnitude>},
    {"angle", to_real<phase>},
    {"sgn", to_complex<direction>},
    {"div|divide|true_divide", divide},
    {"reciprocal", to_complex<reciprocal>},
    {"pow|square", raise_to_power},
    {"sqrt", to_complex<complex_sqrt>},
    {"rsqrt", to_complex<rsqrt>},
    {"exp", to_complex<complex_exp>},
    {"log", to_complex<complex_log>},
    {"log2", to_complex<log2>},
    {"log10", to_complex<log10>},
    {"sin", to_complex<sine>},
    {"cos", to_complex<cosine>},
    {"tan", to_complex<tangent>},
    {"sinh", to_complex<complex_sinh>},
    {"cosh", to_complex<complex_cosh>},
    {"tanh", to_complex<complex_tanh>},
    {"sigmoid", to_complex<logistic>},
    {"isnan", to_real<has_nan>},
    {"isinf", to_real<has_infinity>},
    {"isfinite", to_real<is_finite>},
    {"isreal", to_real<is_real>},
    {"eq", [](Call& c, const RealForm&) { return real_result(c, c.values(), are_equal); }},
    {"ne|not_equal", [](Call& c, const RealForm&) { return real_result(c, c.values(), differ); }},
    {"equal", all_equal},
    {"vdot", conjugate_dot},
    {"isclose", are_close},
    {"norm|linalg_vector_norm", [](Call& c, const RealForm& real) { return norm(c, real, false); }},
    {"linalg_norm|linalg_matrix_norm|frobenius_norm",
     [](Call& c, const RealForm& real) { return norm(c, real, true); }},
    {"var", [](Call& c, const RealForm& real) { return spread(c, real, "add"); }},
    {"std", [](Call& c, const RealForm& real) { return spread(c, real, "hypot"); }},
};

}  // namespace
}  // namespace pliant::torch_import::complex_numbers_family
