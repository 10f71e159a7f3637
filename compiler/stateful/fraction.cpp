#include "compiler/stateful/fraction.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace pliant::stateful {
namespace {

constexpr int64_t kLargestBottom = 1 << 16, kLargestGuessedBottom = 1 << 10, kHeaviestFraction = 512;
constexpr int kMostScalarsFollowed = 64;

int64_t content_of(const Dim& dim) {
  int64_t common = dim.constant_term();
  for (const Term& term : dim.terms()) common = std::gcd(common, term.coefficient);
  return std::abs(common);
}

std::optional<Fraction> reduced(const Dim& top, int64_t bottom) {
  if (bottom == 0 || std::abs(top.constant_term()) > kMaxElements) return std::nullopt;
  const int64_t common = std::gcd(content_of(top), bottom) * (bottom < 0 ? -1 : 1);
  const std::optional<Dim> rest = divide_exactly(top, common);
  return rest && bottom / common <= kLargestBottom ? std::optional(Fraction{*rest, bottom / common}) : std::nullopt;
}

std::optional<Fraction> fraction_of_constant(const Expr& constant) {
  if (!is_float(constant.type())) return Fraction{constant->bits};
  const bool is_single = constant.type() == DType::f32;
  const double value =
      is_single ? std::bit_cast<float>(static_cast<uint32_t>(constant->bits)) : std::bit_cast<double>(constant->bits);
  for (int64_t bottom = 1; bottom <= kLargestGuessedBottom && std::abs(value) < 0x1p24; ++bottom) {
    const double top = std::round(value * static_cast<double>(bottom)), exact = top / static_cast<double>(bottom);
    if ((is_single ? static_cast<float>(exact) : exact) == value) return Fraction{static_cast<int64_t>(top), bottom};
  }
  return std::nullopt;
}

// A factor that was rounded down by too much gives products just below the whole numbers that they should be.
bool keeps_whole_products(const Fraction& factor, DType type) {
  if (!factor.top.is_constant() || !is_float(type)) return true;
  const long double exact = std::abs(static_cast<long double>(factor.top.constant_term())) / factor.bottom;
  return type == DType::f32 ? static_cast<float>(exact) >= exact * (1 - 0x1p-25L)
                            : static_cast<double>(exact) >= exact * (1 - 0x1p-54L);
}

std::optional<Fraction> quotient_of(const Fraction& a, const Fraction& b) {
  const int64_t content = content_of(b.top);
  if (content == 0 || content > kLargestBottom) return std::nullopt;
  const std::optional<Dim> rest = divide_exactly(b.top, content);
  const std::optional<Dim> top = rest ? divide_exactly(a.top, *rest) : std::nullopt;
  return top ? reduced(*top * b.bottom, a.bottom * content) : std::nullopt;
}

std::optional<Fraction> combined(const Expr& expr, const std::vector<Fraction>& x) {
  const Fraction &a = x[x.size() == 3 ? 1 : 0], &b = x.back();
  const int64_t bottom = std::lcm(a.bottom, b.bottom);
  const Dim left = a.top * (bottom / a.bottom), right = b.top * (bottom / b.bottom);
  const Dim down = floor_div(a.top, a.bottom), up = ceil_div(a.top, a.bottom);
  switch (expr->operation) {
    case Operation::cast:
      if (expr.type() == DType::boolean) return Fraction{not_equal(a.top, 0)};
      return is_float(expr.type()) ? a : Fraction{select(less(a.top, 0), up, down)};
    case Operation::floor: return Fraction{down};
    case Operation::ceil: return Fraction{up};
    case Operation::neg: return Fraction{-a.top, a.bottom};
    case Operation::abs: return Fraction{max(a.top, -a.top), a.bottom};
    case Operation::add: return reduced(left + right, bottom);
    case Operation::sub: return reduced(left - right, bottom);
    case Operation::min: return reduced(min(left, right), bottom);
    case Operation::max: return reduced(max(left, right), bottom);
    case Operation::select: return reduced(select(x[0].top, left, right), bottom);
    case Operation::equal: return Fraction{equal(left, right)};
    case Operation::not_equal: return Fraction{not_equal(left, right)};
    case Operation::less: return Fraction{less(left, right)};
    case Operation::less_equal: return Fraction{less_equal(left, right)};
    case Operation::floor_div: return Fraction{floor_div(left, right)};
    case Operation::div: return is_float(expr.type()) ? quotient_of(a, b) : std::nullopt;
    case Operation::mul:
      if (!keeps_whole_products(a, expr.type()) || !keeps_whole_products(b, expr.type())) return std::nullopt;
      return reduced(a.top * b.top, a.bottom * b.bottom);
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<Fraction> as_fraction(const Expr& expr, const std::function<Dim(const Dim&)>& prepare) {
  if (const std::optional<Dim> whole = as_dim(expr)) return Fraction{prepare(*whole)};
  const DType type = expr.type();
  const bool never_wraps = type == DType::f32 || type == DType::f64 || type == DType::i64 || type == DType::i32;
  if ((!never_wraps && type != DType::boolean) || is_load(expr) || expr->weight > kHeaviestFraction)
    return std::nullopt;
  if (expr->operands.empty()) return fraction_of_constant(expr);
  std::vector<Fraction> operands;
  for (const Expr& operand : expr->operands) {
    const std::optional<Fraction> known = as_fraction(operand, prepare);
    if (!known || std::abs(known->top.constant_term()) > kMaxElements) return std::nullopt;
    if (expr->operation == Operation::select && operands.empty() && known->top.is_constant())
      return as_fraction(expr->operands[known->top != 0 ? 1 : 2], prepare);
    operands.push_back(*known);
  }
  return combined(expr, operands);
}

std::optional<Dim> formula_behind(const Module& module, const Atom& symbol) {
  const Value scalar = module.definer(&symbol);
  if (!scalar || !is_op(scalar, Op::read)) return std::nullopt;
  int followed = 0;
  ExprRewrite through_maps;
  through_maps.load = [&](const Expr& load) -> std::optional<Expr> {
    const std::optional<Dims> index = plain_index_of(load);
    if (!index || !is_op(load->tensor, Op::map) || ++followed > kMostScalarsFollowed) return std::nullopt;
    int64_t next_index = 0;
    return rewrite(element_of(*load->tensor.node(), *index, next_index), through_maps);
  };
  const Expr element = rewrite(scalar.node()->operands[0][scalar.node()->dims], through_maps);
  const std::optional<Fraction> value = as_fraction(element, [](const Dim& dim) { return dim; });
  return value ? std::optional(value->top) : std::nullopt;
}

}  // namespace pliant::stateful
