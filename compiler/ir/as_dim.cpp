// Integer expressions as register arithmetic: how Shape, Gather, Concat and Reshape come to need no kernel.
#include <algorithm>

#include "compiler/ir/ir.h"

namespace pliant {
namespace {

constexpr int64_t kLargestExpression = 256;
constexpr int64_t kLongestReduction = 64;

// Kernels wrap around where Dims do not, so a result has to be known to fit its type. Sizes do fit an i64.
bool fits(const Dim& dim, DType type) {
  if (type == DType::i64) return true;
  const int64_t high = type == DType::u64 ? saturating::kMax : highest(type)->bits;
  return dim.range().low >= lowest(type)->bits && dim.range().high <= high;
}

Dim truncating_div(const Dim& a, const Dim& b) {
  return select(equal(less(a, 0), less(b, 0)), floor_div(a, b), -floor_div(-a, b));
}

std::optional<Dim> combine(Operation operation, DType type, const Dims& x) {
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
  switch (operation) {
    case Operation::reduce_sum:
    case Operation::add: return x[0] + x[1];
    case Operation::sub: return x[0] - x[1];
    case Operation::reduce_product:
    case Operation::mul: return x[0] * x[1];
    case Operation::div: return truncating_div(x[0], x[1]);
    case Operation::floor_div: return floor_div(x[0], x[1]);
    case Operation::rem: return select(equal(x[1], 0), 0, x[0] - x[1] * truncating_div(x[0], x[1]));
    case Operation::neg: return -x[0];
    case Operation::abs: return max(x[0], -x[0]);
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

std::optional<Dim> unrolled(const Expr& expr) {
  const Atom* index = expr->dim.as_atom();
  const int64_t extent = index->operands[0].constant().value_or(0);
  if (extent <= 0 || extent > kLongestReduction) return std::nullopt;
  std::optional<Dim> total;
  for (int64_t i = 0; i < extent; ++i) {
    const auto at_i = [&](const Atom& leaf) { return &leaf == index ? std::optional<Dim>(i) : std::nullopt; };
    const std::optional<Dim> item = as_dim(rewrite(expr->operands[0], {.leaf = at_i}));
    if (!item) return std::nullopt;
    total = total ? combine(expr->operation, expr.type(), {*total, *item}) : item;
    if (!total) return std::nullopt;
  }
  return total;
}

}  // namespace

std::optional<Dim> as_dim(const Expr& expr) {
  const DType type = expr.type();
  if (is_float(type) || is_narrow(type) || type == DType::string || is_load(expr) || expr->weight > kLargestExpression)
    return std::nullopt;

  std::optional<Dim> result;
  if (expr->operands.empty()) {
    result = expr.dim().value_or(expr->bits);
  } else if (is_reduction(expr->operation)) {
    result = unrolled(expr);
  } else {
    Dims operands;
    for (const Expr& operand : expr->operands) {
      const std::optional<Dim> dim = as_dim(operand);
      if (!dim) return std::nullopt;
      operands.push_back(*dim);
    }
    result = combine(expr->operation, type, operands);
  }
  return result && fits(*result, type) ? result : std::nullopt;
}

}  // namespace pliant
