#include "compiler/operators/linear_systems.h"

#include "compiler/operators/arithmetic.h"
#include "compiler/operators/basic.h"

namespace pliant {
namespace {

Dim bytes_per_item(Value x) { return static_cast<int64_t>(size_of(x.dtype())); }

// The shape of the solutions.
Dims system_shape(Builder& b, Value x, Value sides) {
  if (sides.dtype() != x.dtype())
    throw Error(ErrorCode::model, "expected a right side of {}, as the matrix is, found {}", x.dtype(), sides.type());
  const Dims batch = broadcast_shapes(b, batch_of(x), batch_of(sides));
  const Dim n = b.require_equal(square_size(b, x), sides.dim(-2), "expected a right side of {} rows, found {}");
  return joined(batch, {n, sides.dim(-1)});
}

}  // namespace

Dims batch_of(Value x) {
  if (x.rank() < 2 || (x.dtype() != DType::f32 && x.dtype() != DType::f64))
    throw Error(ErrorCode::model, "expected matrices of f32 or f64, found {}", x.type());
  return part_of(x.shape(), 0, x.rank() - 2);
}

Dim square_size(Builder& b, Value x) {
  if (x.rank() < 2) throw Error(ErrorCode::model, "expected square matrices, found {}", x.type());
  return b.require_equal(x.dim(-2), x.dim(-1), "expected square matrices, found {} by {}");
}

Value transposed(Builder& b, Value x) { return move_axis(b, x, -1, -2); }

Value diagonal_of(Builder& b, Value x) {
  return b.map(joined(batch_of(x), {min(x.dim(-2), x.dim(-1))}),
               [&](const Dims& i) { return x[joined(i, {i.back()})]; });
}

Value identity_like(Builder& b, Value x) {
  const Dim n = square_size(b, x);
  return broadcast_to(b, eye(b, n, n, 0, x.dtype()), x.shape());
}

LuFactors lu_factor(Builder& b, Value x) {
  const Dims batch = batch_of(x);
  const Dim n = square_size(b, x);
  const Dims rows = joined(batch, {n});
  const Values results = b.library(
      "lu_factor", {x}, {product(batch), n, bytes_per_item(x)},
      {Type::tensor(x.dtype(), joined(rows, {n})), Type::tensor(DType::i32, rows), Type::tensor(DType::i64, rows)});
  return {results[0], results[1], results[2]};
}

Value first_zero_pivot(Builder& b, const LuFactors& lu) {
  const Dim n = lu.factors.dim(-1);
  return b.map(batch_of(lu.factors), [&](const Dims& i) {
    const Expr first = b.reduce(Operation::reduce_min, {n}, [&](const Dims& k) {
      return select(equal(lu.factors[joined(i, {k[0], k[0]})], 0), k[0], n);
    });
    return cast(select(first < n, min(first, n) + 1, 0), DType::i32);
  });
}

Value lu_solve(Builder& b, const LuFactors& lu, Value sides) {
  const Dims shape = system_shape(b, lu.factors, sides);
  const int64_t row_axis = std::ssize(shape) - 2;
  const Value order = broadcast_to(b, lu.order, part_of(shape, 0, row_axis + 1)), all = broadcast_to(b, sides, shape);
  const Value swapped = b.map(shape, [&](const Dims& i) {
    return all.at(replaced(as_exprs(i), row_axis, order[part_of(i, 0, row_axis + 1)]));
  });
  const Value halfway = triangular_solve(b, lu.factors, Triangle::lower, Diagonal::ones, swapped);
  return triangular_solve(b, lu.factors, Triangle::upper, Diagonal::stored, halfway);
}

Determinant determinant_of(Builder& b, const LuFactors& lu) {
  const auto over_pivots = [&](Operation operation, Expr (*term)(const Expr&)) {
    return b.map(batch_of(lu.factors), [&](const Dims& i) {
      const Expr total = b.reduce(operation, {lu.factors.dim(-1)}, [&](const Dims& k) {
        const Expr pivot = cast(lu.factors[joined(i, {k[0], k[0]})], DType::f64);
        return term(select(equal(cast(lu.pivots[joined(i, k)], DType::i64), Expr(k[0] + 1)), pivot, -pivot));
      });
      return cast(total, lu.factors.dtype());
    });
  };
  return {over_pivots(Operation::reduce_product, [](const Expr& e) { return e; }),
          over_pivots(Operation::reduce_product, [](const Expr& e) { return sign(e); }),
          over_pivots(Operation::reduce_sum, [](const Expr& e) { return log(abs(e)); })};
}

CholeskyFactor cholesky_factor(Builder& b, Value x, Triangle stored) {
  const Dims batch = batch_of(x);
  const Dim n = square_size(b, x);
  const auto turned = [&](Value matrix) { return stored == Triangle::upper ? matrix : transposed(b, matrix); };
  const Values results = b.library("cholesky_factor", {turned(x)}, {product(batch), n, bytes_per_item(x)},
                                   {Type::tensor(x.dtype(), joined(batch, {n, n})), Type::tensor(DType::i32, batch)});
  return {triangle(b, turned(results[0]), stored, 0), results[1]};
}

Value cholesky_solve(Builder& b, Value factor, Triangle stored, Value sides) {
  const Value other = transposed(b, factor);
  const bool is_lower = stored == Triangle::lower;
  const Value halfway = triangular_solve(b, is_lower ? factor : other, Triangle::lower, Diagonal::stored, sides);
  return triangular_solve(b, is_lower ? other : factor, Triangle::upper, Diagonal::stored, halfway);
}

Value triangular_solve(Builder& b, Value x, Triangle stored, Diagonal diagonal, Value sides) {
  const Dims shape = system_shape(b, x, sides);
  const int64_t last = std::ssize(shape) - 1;
  const Dim n = shape[last - 1];
  return b.library("triangular_solve", {broadcast_to(b, x, replaced(shape, last, n)), broadcast_to(b, sides, shape)},
                   {product(part_of(shape, 0, last - 1)), n, shape[last], stored == Triangle::upper ? 1 : 0,
                    diagonal == Diagonal::ones ? 1 : 0, bytes_per_item(x)},
                   {Type::tensor(x.dtype(), shape)})[0];
}

}  // namespace pliant
