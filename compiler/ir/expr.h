#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <vector>

#include "compiler/ir/value.h"
#include "vm/program/kernel_description.h"

namespace pliant {

using SourceId = uint32_t;
using Exprs = std::vector<Expr>;

struct ExprNode;

// One element's worth of arithmetic: the body of a map. Immutable; `==` compares structure. Every part of it is
// computed, so `select` does not protect a load.
//
// The operands of arithmetic have one type. A C++ number takes the type of the other operand, and a narrow operand
// is widened first.
class Expr {
 public:
  Expr(const Dim& dim);  // An i64.
  Expr(double literal);  // On its own, an f32.
  template <std::integral T>
  Expr(T literal) : Expr(integer_literal(literal)) {}
  explicit Expr(ExprNode node);  // As it is, without checking or simplifying.

  const ExprNode* operator->() const { return node_.get(); }
  const ExprNode* get() const { return node_.get(); }
  DType type() const;
  std::optional<Dim> dim() const;  // If it is just a Dim.

  friend bool operator==(const Expr& a, const Expr& b);

 private:
  static Expr integer_literal(int64_t value);

  std::shared_ptr<const ExprNode> node_;
};

// `operation` is arithmetic, or one of:
//   argument       the i64 `dim`
//   constant       `bits`; never an i64, which is a constant `dim`
//   load, load_if  `tensor` at the index in `operands`; for load_if the guard comes last
//   reduce_...     operand 0 over the index `dim`
//   check_index    with the source node that a failure names in `bits`
struct ExprNode {
  Operation operation = Operation::constant;
  DType type = DType::f32;
  Exprs operands;
  Dim dim;
  Value tensor;
  int64_t bits = 0;
  std::optional<double> literal;  // For a C++ number that has not met a type yet.

  // Filled in by Expr.
  size_t hash = 0;
  int64_t weight = 1;  // Nodes, counting shared ones each time.
};

// Checks types and simplifies. For the operations that need nothing but operands; `cast` and `bitcast` have their own.
Expr apply(Operation operation, Exprs operands);

inline bool is_half(DType type) { return type == DType::f16 || type == DType::bf16; }

Expr constant(DType type, double value);
Expr constant_bits(DType type, int64_t bits);
Expr lowest(DType type);   // -infinity for a float.
Expr highest(DType type);  // Infinity for a float.
// Between any two types but strings. To a float8 type it saturates; see `narrow` in compiler/ir/narrow.h.
Expr cast(const Expr& x, DType type);
// Between types of one size. A narrow type or a string has the size of its storage_type.
Expr bitcast(const Expr& x, DType type);
// A narrow type as f32, i8 or u8; any other as it is. This and `cast` read a half before its rounding, if they can.
Expr widened(const Expr& x);
// If `x` only picks elements of halves, and some of those have an unrounded form: the same pick from those forms.
std::optional<Expr> unrounded(const Expr& x);

// tensor[index] where `guard` holds; elsewhere all-zero bits, and memory is not touched.
Expr load_if(const Expr& guard, Value tensor, Exprs index);
// `index` (any integer type) as an i64 in [0, size), counting from the end if it is negative, or a failure of the run.
Expr check_index(const Expr& index, const Dim& size, SourceId source);
// `index` is from Builder::reduce, which is what operators call.
Expr reduction(Operation operation, const Dim& index, const Expr& body);

#define PLIANT_UNARY(name, operation) \
  inline Expr name(const Expr& x) { return apply(Operation::operation, {x}); }
#define PLIANT_BINARY(name, operation) \
  inline Expr name(const Expr& a, const Expr& b) { return apply(Operation::operation, {a, b}); }
// clang-format off
PLIANT_BINARY(operator+, add) PLIANT_BINARY(operator-, sub) PLIANT_BINARY(operator*, mul) PLIANT_BINARY(operator/, div)
PLIANT_BINARY(operator&, bit_and) PLIANT_BINARY(operator|, bit_or) PLIANT_BINARY(operator^, bit_xor)
PLIANT_BINARY(operator<<, shift_left) PLIANT_BINARY(operator>>, shift_right)
PLIANT_BINARY(operator<, less) PLIANT_BINARY(operator<=, less_equal)
PLIANT_BINARY(equal, equal) PLIANT_BINARY(not_equal, not_equal)
PLIANT_BINARY(floor_div, floor_div) PLIANT_BINARY(rem, rem) PLIANT_BINARY(min, min) PLIANT_BINARY(max, max)
PLIANT_BINARY(pow, pow)
PLIANT_UNARY(operator-, neg) PLIANT_UNARY(operator~, bit_not) PLIANT_UNARY(abs, abs) PLIANT_UNARY(sqrt, sqrt)
PLIANT_UNARY(floor, floor) PLIANT_UNARY(ceil, ceil) PLIANT_UNARY(round, round)
PLIANT_UNARY(exp, exp) PLIANT_UNARY(expm1, expm1) PLIANT_UNARY(log, log) PLIANT_UNARY(log1p, log1p)
PLIANT_UNARY(sigmoid, sigmoid) PLIANT_UNARY(tanh, tanh) PLIANT_UNARY(erf, erf)
PLIANT_UNARY(sin, sin) PLIANT_UNARY(cos, cos)
#undef PLIANT_UNARY
#undef PLIANT_BINARY

inline Expr operator>(const Expr& a, const Expr& b) { return b < a; }
// clang-format on
inline Expr operator>=(const Expr& a, const Expr& b) { return b <= a; }
inline Expr select(const Expr& condition, const Expr& if_true, const Expr& if_false) {
  return apply(Operation::select, {condition, if_true, if_false});
}
inline Expr clamp(const Expr& x, const Expr& low, const Expr& high) { return min(max(x, low), high); }
inline Expr is_nan(const Expr& x) { return not_equal(x, x); }

inline bool is_load(const Expr& expr) {
  return expr->operation == Operation::load || expr->operation == Operation::load_if;
}
std::span<const Expr> index_of(const Expr& load);  // Its operands without the guard.
// The index of an unguarded load, if no part of it comes from data.
std::optional<Dims> plain_index_of(const Expr& load);

// An integer or bool expression as register arithmetic, if that gives the same value. Expressions wrap around and
// registers do not, so each step must be proved not to overflow, or be vouched for by the caller.
using Vouch = std::function<bool(const Dim& unproved)>;
std::optional<Dim> as_dim(const Expr& expr, const Vouch& vouches = nullptr);

// Calls `visit` once for each distinct node, operands first.
void for_each_node(const Expr& expr, const std::function<void(const Expr&)>& visit);

bool has_reduction(const Expr& expr);

// Rebuilds `expr` from the leaves up, simplifying again. Each callback may be null.
struct ExprRewrite {
  LeafReplacement leaf;
  // Is given each load, with its operands already rewritten but not yet simplified.
  std::function<std::optional<Expr>(const Expr& load)> load;
  // Is given each part before its operands. What it gives stands for that part, and is not rewritten further.
  std::function<std::optional<Expr>(const Expr& part)> part;
};
Expr rewrite(const Expr& expr, const ExprRewrite& changes);

// The load, of another tensor of the same shape.
Expr load_from(Value tensor, const Expr& load);

// The element of a map or a view at `index`. Its reductions get new indices, numbered from `next_index` up.
Expr element_of(const Node& map, const Dims& index, int64_t& next_index);

}  // namespace pliant
