// Integer expressions as register arithmetic: how Shape, Gather, Concat and Reshape come to need no kernel.
#include <algorithm>
#include <cmath>

#include "compiler/ir/ir.h"

namespace pliant {
namespace {

constexpr int64_t kLargestExpression = 256;
constexpr int64_t kLongestReduction = 64;
constexpr double kMostTrips = 0x1p56;  // Years, at a trip a nanosecond.

// A bound on the magnitude of `dim`, given that no loop goes on for ever.
double magnitude(const Dim& dim) {
  const auto of_number = [](int64_t number) { return std::abs(static_cast<double>(number)); };
  double total = of_number(dim.constant_term());
  for (const Term& term : dim.terms()) {
    double value = of_number(term.coefficient);
    for (const Atom* factor : term.factors) {
      double bound = 1;
      if (factor->kind == AtomKind::symbol) {
        bound = factor->operands.empty() ? HUGE_VAL : kMostTrips;
      } else {
        for (const Dim& operand : factor->operands) bound = std::max(bound, magnitude(operand));
      }
      const double proved = std::max(of_number(factor->range.low), of_number(factor->range.high));
      value *= std::min(bound, proved);
    }
    total += value;
  }
  return total;
}

bool cannot_overflow(const Dim& dim) {
  if (dim.range().low > saturating::kMin && dim.range().high < saturating::kMax) return true;
  if (dim.is_constant()) return true;
  return dim.as_atom() || (!dim.has_index() && magnitude(dim) < 0x1p62);
}

// Kernels wrap around where Dims do not, so a result has to be known to fit its type.
bool fits(const Dim& dim, DType type) {
  if (type == DType::i64) return true;  // Its arithmetic is proved or checked not to overflow.
  const int64_t high = type == DType::u64 ? saturating::kMax : highest(type)->bits;
  return dim.range().low >= lowest(type)->bits && dim.range().high <= high;
}

Dim truncating_div(const Dim& a, const Dim& b) {
  return select(equal(less(a, 0), less(b, 0)), floor_div(a, b), -floor_div(-a, b));
}

std::optional<Dim> combine(Operation operation, DType type, const Dims& x, const Vouch& vouches) {
  switch (operation) {
    case Operation::cast: return type == DType::boolean ? not_equal(x[0], 0) : x[0];
    case Operation::select: return select(x[0], x[1], x[2]);
    case Operation::equal: return equal(x[0], x[1]);
    case Operation::not_equal: return not_equal(x[0], x[1]);
    case Operation::less: return less(x[0], x[1]);
    case Operation::less_equal: return less_equal(x[0], x[1]);
    case Operation::reduce_min:
    case Operation::min: return min(x[0], x[1]);
    case Operation::reduce_max:
    case Operation::max: return max(x[0], x[1]);
    default: break;
  }
  if (!std::ranges::all_of(x, is_modest)) return std::nullopt;
  // Gives `result` if `largest`, the largest value on the way to it, stays within an i64.
  const auto within = [&](const Dim& largest, const Dim& result) -> std::optional<Dim> {
    const bool is_safe = cannot_overflow(largest) || (vouches && !largest.has_index() && vouches(largest));
    return is_safe ? std::optional(result) : std::nullopt;
  };
  const auto exact = [&](const Dim& result) { return within(result, result); };
  switch (operation) {
    case Operation::reduce_sum:
    case Operation::add: return exact(x[0] + x[1]);
    case Operation::sub: return exact(x[0] - x[1]);
    case Operation::reduce_product:
    case Operation::mul: return exact(x[0] * x[1]);
    case Operation::div: return within(x[0], truncating_div(x[0], x[1]));
    case Operation::floor_div: return within(x[0], floor_div(x[0], x[1]));
    case Operation::rem: return within(x[0], select(equal(x[1], 0), 0, x[0] - x[1] * truncating_div(x[0], x[1])));
    case Operation::neg: return exact(-x[0]);
    case Operation::abs: return within(x[0], max(x[0], -x[0]));
    default: break;
  }
  if (type != DType::boolean) return std::nullopt;
  switch (operation) {
    case Operation::bit_and: return both(x[0], x[1]);
    case Operation::bit_or: return either(x[0], x[1]);
    case Operation::bit_xor: return not_equal(x[0], x[1]);
    case Operation::bit_not: return negate(x[0]);
    default: return std::nullopt;
  }
}

std::optional<Dim> unrolled(const Expr& expr, const Vouch& vouches) {
  const Atom* index = expr->dim.as_atom();
  const int64_t extent = index->operands[0].constant().value_or(0);
  if (extent <= 0 || extent > kLongestReduction) return std::nullopt;
  std::optional<Dim> total;
  for (int64_t i = 0; i < extent; ++i) {
    const auto at_i = [&](const Atom& leaf) { return &leaf == index ? std::optional<Dim>(i) : std::nullopt; };
    const std::optional<Dim> item = as_dim(rewrite(expr->operands[0], {.leaf = at_i}), vouches);
    if (!item) return std::nullopt;
    total = total ? combine(expr->operation, expr.type(), {*total, *item}, vouches) : item;
    if (!total) return std::nullopt;
  }
  return total;
}

}  // namespace

std::optional<Dim> as_dim(const Expr& expr, const Vouch& vouches) {
  const DType type = expr.type();
  if (is_float(type) || is_narrow(type) || type == DType::string || is_load(expr) || expr->weight > kLargestExpression)
    return std::nullopt;

  std::optional<Dim> result;
  if (expr->operands.empty()) {
    result = expr.dim().value_or(expr->bits);
  } else if (is_reduction(expr->operation)) {
    result = unrolled(expr, vouches);
  } else {
    Dims operands;
    for (const Expr& operand : expr->operands) {
      const std::optional<Dim> dim = as_dim(operand, vouches);
      if (!dim) return std::nullopt;
      operands.push_back(*dim);
    }
    result = combine(expr->operation, type, operands, vouches);
  }
  return result && fits(*result, type) ? result : std::nullopt;
}

}  // namespace pliant
