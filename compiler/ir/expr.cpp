// Making expressions: types, literals and the simplifications that are always right.
#include "compiler/ir/expr.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <set>

#include "compiler/ir/ir.h"
#include "compiler/ir/narrow.h"
#include "compiler/ir/reciprocal.h"
#include "vm/core/error.h"

namespace pliant {
namespace {

using NodePair = std::pair<const ExprNode*, const ExprNode*>;

bool same(const Expr& a, const Expr& b, std::set<NodePair>& known) {
  if (a.get() == b.get()) return true;
  if (a->hash != b->hash || a->operation != b->operation || a->type != b->type || a->dim != b->dim ||
      a->tensor != b->tensor || a->bits != b->bits || a->operands.size() != b->operands.size())
    return false;
  if (a->operands.empty() || !known.emplace(a.get(), b.get()).second) return true;
  return std::ranges::equal(a->operands, b->operands, [&](const Expr& x, const Expr& y) { return same(x, y, known); });
}

int64_t wrap(DType type, int64_t bits) {
  const int unused = 64 - info(type).bits;
  const uint64_t high = static_cast<uint64_t>(bits) << unused;
  return is_signed(type) && !is_narrow(type) ? static_cast<int64_t>(high) >> unused
                                             : static_cast<int64_t>(high >> unused);
}

bool is_literal(const Expr& x) { return x->literal.has_value(); }

Expr with_type(const Expr& literal, DType type) {
  if (literal.type() == DType::i64 && !is_float(type)) return constant_bits(type, literal->dim.constant_term());
  return constant(type, *literal->literal);
}

// Gives the operands one type.
void unify(Operation operation, std::span<Expr> operands) {
  const bool moves_bits = operation == Operation::select && operands[0].type() == operands[1].type();
  if (!moves_bits)
    for (Expr& operand : operands) operand = widened(operand);
  const auto typed = std::ranges::find_if_not(operands, is_literal);
  const bool any_float = std::ranges::any_of(operands, [](const Expr& x) { return is_float(x.type()); });
  const DType type = typed != operands.end() ? typed->type() : (any_float ? DType::f32 : DType::i64);
  for (Expr& operand : operands) {
    if (is_literal(operand)) operand = with_type(operand, type);
    if (operand.type() != type)
      throw Error(ErrorCode::model, "the operands of {} must have one type, but are {} and {}", operation, type,
                  operand.type());
  }
  const bool is_supported = type == DType::string ? operation == Operation::select || operation == Operation::equal ||
                                                        operation == Operation::not_equal
                                                  : moves_bits || accepts(operation, type);
  if (!is_supported) throw Error(ErrorCode::model, "{} does not take {}", operation, type);
}

bool is_constant(const Expr& x, double value) {
  return (x->operation == Operation::constant || x.dim()) && !is_narrow(x.type()) && x.type() != DType::string &&
         x == constant(x.type(), value);
}

std::optional<Expr> simplified(const Expr& expr) {
  const Exprs& x = expr->operands;
  if (expr.type() == DType::i64 &&
      std::ranges::all_of(x, [](const Expr& operand) { return operand.dim().has_value(); }))
    if (const std::optional<Dim> dim = as_dim(expr)) return Expr(*dim);
  // A condition on an index stays a comparison, which is what vector code wants, unless it is decided.
  if (!is_float(expr.type()) && std::ranges::all_of(x, [](const Expr& operand) { return operand->operands.empty(); }))
    if (const std::optional<Dim> dim = as_dim(expr); dim && dim->is_constant())
      return constant_bits(expr.type(), dim->constant_term());

  const bool is_bool = expr.type() == DType::boolean;
  switch (expr->operation) {
    case Operation::select:
      if (x[0]->operation == Operation::constant) return x[0]->bits ? x[1] : x[2];
      if (x[1] == x[2]) return x[1];
      break;
    case Operation::mul:
      if (is_constant(x[0], 1)) return x[1];
      [[fallthrough]];
    case Operation::div:
      if (is_constant(x[1], 1)) return x[0];
      break;
    case Operation::sub:
      if (is_constant(x[1], 0)) return x[0];
      break;
    case Operation::pow:
      if (is_constant(x[1], 1)) return x[0];
      if (is_constant(x[1], 2)) return x[0] * x[0];
      if (is_constant(x[1], 3)) return x[0] * x[0] * x[0];
      break;
    case Operation::erf:  // As in GELU.
      if (const std::optional<Expr> product = times_reciprocal(x[0])) return erf(*product);
      break;
    case Operation::bit_and:
    case Operation::bit_or:
      for (const int side : {0, 1})
        if (is_bool && x[side]->operation == Operation::constant)
          return (x[side]->bits != 0) == (expr->operation == Operation::bit_and) ? x[1 - side] : x[side];
      break;
    default: break;
  }
  return std::nullopt;
}

}  // namespace

Expr::Expr(ExprNode node) {
  node.hash =
      hash_combine(hash_combine(static_cast<size_t>(node.operation) << 8U | static_cast<size_t>(node.type), node.bits),
                   hash_combine(node.dim.hash(), std::hash<Value>()(node.tensor)));
  node.weight = 1;
  for (const Expr& operand : node.operands) {
    node.hash = hash_combine(node.hash, operand->hash);
    node.weight = saturating::add(node.weight, operand->weight);
  }
  node_ = std::make_shared<const ExprNode>(std::move(node));
}

Expr::Expr(const Dim& dim) : Expr(ExprNode{.operation = Operation::argument, .type = DType::i64, .dim = dim}) {}

Expr::Expr(double literal)
    : Expr(ExprNode{.bits = std::bit_cast<uint32_t>(static_cast<float>(literal)), .literal = literal}) {}

Expr Expr::integer_literal(int64_t value) {
  return Expr(
      {.operation = Operation::argument, .type = DType::i64, .dim = value, .literal = static_cast<double>(value)});
}

DType Expr::type() const { return node_->type; }

std::optional<Dim> Expr::dim() const {
  return node_->operation == Operation::argument ? std::optional(node_->dim) : std::nullopt;
}

bool operator==(const Expr& a, const Expr& b) {
  std::set<NodePair> known;
  return same(a, b, known);
}

Expr constant_bits(DType type, int64_t bits) {
  if (type == DType::i64) return Dim(bits);
  return Expr({.type = type, .bits = type == DType::boolean ? int64_t{bits != 0} : wrap(type, bits)});
}

Expr constant(DType type, double value) {
  if (type == DType::string && value != 0)
    throw Error(ErrorCode::model, "expected a string, found the number {}", value);
  if (is_narrow(type)) return narrow(constant(DType::f32, value), type);
  if (type == DType::f32) return constant_bits(type, std::bit_cast<uint32_t>(static_cast<float>(value)));
  if (type == DType::f64) return constant_bits(type, std::bit_cast<int64_t>(value));
  if (type == DType::u64) return constant_bits(type, static_cast<int64_t>(saturating_integer<uint64_t>(value)));
  return constant_bits(type, type == DType::boolean ? int64_t{value != 0} : saturating_integer<int64_t>(value));
}

Expr lowest(DType type) {
  if (is_float(type)) return constant(type, -HUGE_VAL);
  return constant_bits(type, is_signed(type) ? static_cast<int64_t>(~uint64_t{0} << (info(type).bits - 1)) : 0);
}

Expr highest(DType type) {
  if (is_float(type)) return constant(type, HUGE_VAL);
  return constant_bits(type, is_signed(type) ? static_cast<int64_t>(~(~uint64_t{0} << (info(type).bits - 1))) : -1);
}

Expr apply(Operation operation, Exprs operands) {
  ensure(is_arithmetic(operation) && std::ssize(operands) == info(operation).arity, "apply takes arithmetic");
  const bool is_select = operation == Operation::select;
  if (is_select && operands[0].type() != DType::boolean)
    throw Error(ErrorCode::model, "a condition must be bool, but is {}", operands[0].type());
  unify(operation, std::span(operands).subspan(is_select ? 1 : 0));
  const DType type = is_comparison(operation) ? DType::boolean : operands.back().type();
  const Expr expr({.operation = operation, .type = type, .operands = std::move(operands)});
  return simplified(expr).value_or(expr);
}

std::optional<Expr> unrounded(const Expr& x) {
  if (!is_half(x.type())) return std::nullopt;
  if (is_load(x)) return x->tensor.unrounded() ? std::optional(load_from(x->tensor.unrounded(), x)) : std::nullopt;
  if (x->operation != Operation::select) return std::nullopt;
  const Exprs& parts = x->operands;
  const std::optional<Expr> if_true = unrounded(parts[1]), if_false = unrounded(parts[2]);
  if (!if_true && !if_false) return std::nullopt;
  return select(parts[0], if_true ? *if_true : widen(parts[1]), if_false ? *if_false : widen(parts[2]));
}

Expr widened(const Expr& x) {
  if (const std::optional<Expr> exact = unrounded(x)) return *exact;
  return is_narrow(x.type()) ? widen(x) : x;
}

Expr cast(const Expr& x, DType type) {
  if (is_literal(x)) return with_type(x, type);
  if (x.type() == type) return x;
  if (x.type() == DType::string || type == DType::string)
    throw Error(ErrorCode::model, "expected {}, found {}", type, x.type());
  if (is_narrow(x.type())) return cast(widened(x), type);
  if (is_narrow(type)) return narrow(x, type);
  if (x->operands.empty() && !is_load(x) && !is_float(x.type()))
    if (const std::optional<Dim> dim = as_dim(x); dim && dim->is_constant() && is_modest(*dim))
      return is_float(type) ? constant(type, static_cast<double>(dim->constant_term()))
                            : constant_bits(type, dim->constant_term());
  return Expr({.operation = Operation::cast, .type = type, .operands = {x}});
}

Expr bitcast(const Expr& x, DType type) {
  if (x.type() == type) return x;
  if (size_of(x.type()) != size_of(type) || x.type() == DType::boolean || type == DType::boolean)
    throw Error(ErrorCode::model, "the bits of {} cannot be taken as {}", x.type(), type);
  if (x->operation == Operation::constant) return constant_bits(type, x->bits);
  if (x->operation == Operation::bitcast && !is_narrow(x.type())) return bitcast(x->operands[0], type);
  return Expr({.operation = Operation::bitcast, .type = type, .operands = {x}});
}

Expr check_index(const Expr& index, const Dim& size, SourceId source) {
  if (!is_integer(index.type())) throw Error(ErrorCode::model, "an index must be an integer, but is {}", index.type());
  Expr position = cast(index, DType::i64);
  if (const std::optional<Dim> dim = position.dim()) {
    if (less_equal(0, *dim) == 1 && less(*dim, size) == 1) return position;
    if (less(*dim, 0) == 1 && less_equal(-size, *dim) == 1) return *dim + size;
  }
  return Expr({.operation = Operation::check_index, .type = DType::i64, .operands = {position, size}, .bits = source});
}

Expr reduction(Operation operation, const Dim& index, const Expr& body) {
  Expr element = widened(cast(body, body.type()));
  if (element.type() == DType::string || !accepts(operation, element.type()))
    throw Error(ErrorCode::model, "{} does not take {}", operation, element.type());
  if (index.is_constant()) return element;  // The index of an extent of 1.
  return Expr({.operation = operation, .type = element.type(), .operands = {element}, .dim = index});
}

}  // namespace pliant
