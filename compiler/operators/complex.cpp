#include "compiler/operators/complex.h"

#include <cmath>

#include "compiler/operators/arithmetic.h"
#include "compiler/operators/basic.h"

namespace pliant {
namespace {

Expr through_pairs(const Expr& load) {
  const std::optional<Dims> index = plain_index_of(load);
  if (!index || !is_op(load->tensor, Op::concat)) return load;
  const Node& pairs = *load->tensor.node();
  const int64_t last = std::ssize(*index) - 1, part = index->back().constant().value_or(-1);
  const bool is_two_planes = pairs.number == last && pairs.operands.size() == 2 && pairs.operands[0].dim(last) == 1 &&
                             pairs.operands[1].dim(last) == 1;
  return is_two_planes && (part == 0 || part == 1) ? pairs.operands[part][replaced(*index, last, 0)] : load;
}

// A factor of 0 wins over an infinite one, so that a function of a real number is real.
Expr times_unless_zero(const Expr& large, const Expr& factor) {
  return select(equal(factor, 0), factor, large * factor);
}

}  // namespace

Value pairs_of(Builder& b, const Planes& x) {
  const Value im = x.im ? x.im : fill(b, x.re.shape(), constant(x.re.dtype(), 0));
  return b.concat({unsqueeze(b, x.re, -1), unsqueeze(b, im, -1)}, x.re.rank());
}

Planes planes_of(Builder& b, Value pairs) {
  const auto plane = [&](int64_t part) {
    return b.map(removed(pairs.shape(), pairs.rank() - 1),
                 [&](const Dims& i) { return through_pairs(pairs[joined(i, {part})]); });
  };
  return {plane(0), plane(1)};
}

ComplexExpr operator*(const ComplexExpr& a, const ComplexExpr& b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

// Smith's method, which squares nothing that could overflow.
ComplexExpr operator/(const ComplexExpr& a, const ComplexExpr& b) {
  const Expr is_flat = abs(b.re) >= abs(b.im);
  const Expr longer = select(is_flat, b.re, b.im), shorter = select(is_flat, b.im, b.re);
  const Expr ratio = select(equal(longer, 0), 0, shorter / longer), divisor = longer + shorter * ratio;
  return {select(is_flat, a.re + a.im * ratio, a.re * ratio + a.im) / divisor,
          select(is_flat, a.im - a.re * ratio, a.im * ratio - a.re) / divisor};
}

ComplexExpr complex_exp(const ComplexExpr& z) {
  return {exp(z.re) * cos(z.im), times_unless_zero(exp(z.re), sin(z.im))};
}

ComplexExpr complex_log(const ComplexExpr& z) { return {log(hypotenuse(z.re, z.im)), angle_of(z.im, z.re)}; }

ComplexExpr complex_sqrt(const ComplexExpr& z) {
  const Expr larger = sqrt(0.5 * hypotenuse(z.re, z.im) + 0.5 * abs(z.re));
  const Expr smaller = select(equal(larger, 0), 0, 0.5 * abs(z.im) / larger);
  return {select(z.re < 0, smaller, larger), with_sign_of(select(z.re < 0, larger, smaller), z.im)};
}

ComplexExpr complex_power(const ComplexExpr& z, const ComplexExpr& exponent) {
  const ComplexExpr power = complex_exp(exponent * complex_log(z));
  const Expr is_one = equal(exponent.re, 0) & equal(exponent.im, 0);
  const Expr is_zero = equal(z.re, 0) & equal(z.im, 0) & (exponent.re > 0);
  return {select(is_one, 1, select(is_zero, 0, power.re)), select(is_one | is_zero, 0, power.im)};
}

ComplexExpr complex_sinh(const ComplexExpr& z) {
  return {apply(Operation::sinh, {z.re}) * cos(z.im), times_unless_zero(apply(Operation::cosh, {z.re}), sin(z.im))};
}

ComplexExpr complex_cosh(const ComplexExpr& z) {
  return {apply(Operation::cosh, {z.re}) * cos(z.im), times_unless_zero(apply(Operation::sinh, {z.re}), sin(z.im))};
}

// sinh over cosh, both divided by the cosh of the real part, which may overflow.
ComplexExpr complex_tanh(const ComplexExpr& z) {
  return ComplexExpr{tanh(z.re) * cos(z.im), sin(z.im)} / ComplexExpr{cos(z.im), tanh(z.re) * sin(z.im)};
}

}  // namespace pliant
