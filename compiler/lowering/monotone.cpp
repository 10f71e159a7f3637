#include "compiler/lowering/monotone.h"

#include <algorithm>
#include <bit>

namespace pliant {
namespace {

constexpr int64_t kLargestExamined = 1024;  // Shared parts are examined each time.

bool is_never_negative(const Expr& x, int depth = 8) {
  if (x.dim()) return x->dim.range().low >= 0;
  if (depth == 0 || (x.type() != DType::f32 && x.type() != DType::f64)) return false;
  const auto holds = [&](const Expr& operand) { return is_never_negative(operand, depth - 1); };
  switch (x->operation) {
    case Operation::constant:
      return x.type() == DType::f32 ? std::bit_cast<float>(static_cast<uint32_t>(x->bits)) > 0
                                    : std::bit_cast<double>(x->bits) > 0;
    case Operation::sqrt:
    case Operation::exp: return true;
    case Operation::pow: return holds(x->operands[0]);
    case Operation::cast:
    case Operation::mul:
    case Operation::div: return std::ranges::all_of(x->operands, holds);
    case Operation::load: return is_op(x->tensor, Op::map) && holds(x->tensor.node()->body[0]);
    default: return false;
  }
}

}  // namespace

bool depends_on(const Expr& expr, const Dim& index) {
  bool found = false;
  if (!index.is_constant())
    for_each_node(expr, [&](const Expr& part) { found |= part->dim.mentions(index.as_atom()); });
  return found;
}

bool depends_on(const Expr& expr, Value tensor) {
  bool found = false;
  for_each_node(expr, [&](const Expr& part) { found |= is_load(part) && part->tensor == tensor; });
  return found;
}

bool never_falls_with(const Expr& expr, Value tensor) {
  if (!depends_on(expr, tensor)) return true;
  if (expr->weight > kLargestExamined) return false;
  const Exprs& x = expr->operands;
  const auto rises = [&](size_t i) { return never_falls_with(x[i], tensor); };
  const auto is_fixed = [&](size_t i) { return !depends_on(x[i], tensor); };
  const auto is_factor = [&](size_t i) { return is_fixed(i) && is_never_negative(x[i]); };
  switch (expr->operation) {
    case Operation::load: return expr->tensor == tensor;
    case Operation::add:
    case Operation::min:
    case Operation::max: return rises(0) && rises(1);
    case Operation::sub: return rises(0) && is_fixed(1);
    case Operation::mul: return (rises(0) && is_factor(1)) || (is_factor(0) && rises(1));
    case Operation::div: return rises(0) && is_factor(1);
    case Operation::tanh: return rises(0);
    case Operation::select: return is_fixed(0) && rises(1) && rises(2);
    default: return false;
  }
}

}  // namespace pliant
