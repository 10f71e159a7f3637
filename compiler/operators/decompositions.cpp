#include "compiler/operators/decompositions.h"

#include <cmath>

#include "compiler/operators/basic.h"
#include "compiler/operators/gather.h"
#include "compiler/operators/linear_systems.h"
#include "compiler/operators/matmul.h"
#include "compiler/operators/reduce.h"
#include "compiler/operators/search.h"

namespace pliant {
namespace {

// The largest magnitude in each matrix, or 1 if that is 0.
Value matrix_scale(Builder& b, Value x) {
  const Value largest =
      reduce(b, Operation::reduce_max, x, axes_from(x.rank(), x.rank() - 2), [](const Expr& e) { return abs(e); });
  return over_first(b, {largest}, [](const Exprs& e) { return select(e[0] <= 0, 1, e[0]); });
}

Value scaled_down(Builder& b, Value x, Value scale) {
  return over_first(b, {x, scale}, [](const Exprs& e) { return e[0] / e[1]; });
}

// The rotated rows, and the rotation.
Values orthogonalized(Builder& b, Value rows) {
  const Dims batch = batch_of(rows);
  const Dim n = rows.dim(-2);
  return b.library("orthogonalize_rows", {rows}, {product(batch), n, rows.dim(-1)},
                   {Type::tensor(DType::f64, rows.shape()), Type::tensor(DType::f64, joined(batch, {n, n}))});
}

Value rows_in_order(Builder& b, Value x, Value order) {
  return gather_elements(b, x, broadcast_to(b, unsqueeze(b, order, -1), x.shape()), -2);
}

// The rows of a wide matrix, or the columns of a tall one, after the rotation that makes them orthogonal.
struct RotatedVectors {
  Value vectors;
  Value rotation;
  Ranked lengths;
};

RotatedVectors rotated_vectors(Builder& b, Value x) {
  const Dims batch = batch_of(x);
  const Dim m = x.dim(-2), n = x.dim(-1), is_wide = less(m, n);
  const int64_t row = x.rank() - 2;
  const Value vectors = b.map(joined(batch, {min(m, n), max(m, n)}), [&](const Dims& i) {
    const Dims place{select(is_wide, i[row], i[row + 1]), select(is_wide, i[row + 1], i[row])};
    return cast(x[joined(part_of(i, 0, row), place)], DType::f64);
  });
  const Value scale = matrix_scale(b, vectors);
  const Value is_finite =
      reduce(b, Operation::reduce_min, scale, axes_from(x.rank(), 0), [](const Expr& e) { return e < HUGE_VAL; });
  b.require(b.element(is_finite), "expected a matrix of finite numbers to decompose");
  const Values turned = orthogonalized(b, scaled_down(b, vectors, scale));
  const Value lengths =
      over_first(b, {l2_norm(b, turned[0], one_axis(x.rank(), -1)), scale}, [](const Exprs& e) { return e[0] * e[1]; });
  return {turned[0], turned[1], top_k(b, pick(b, lengths, -1, 0), min(m, n), -1, true)};
}

}  // namespace

QrFactors qr_factor(Builder& b, Value x, Basis basis) {
  const Dims batch = batch_of(x);
  const Dim m = x.dim(-2), n = x.dim(-1), kept = basis == Basis::complete ? m : min(m, n);
  const auto doubles = [&](const Dims& sizes) { return Type::tensor(DType::f64, joined(batch, sizes)); };
  const Values columns = b.library("qr_factor", {transposed(b, cast(b, x, DType::f64))}, {product(batch), m, n, kept},
                                   {doubles({kept, m}), doubles({n, m}), doubles({min(m, n)})});
  return {transposed(b, columns[0]),
          triangle(b, narrow_axis(b, transposed(b, columns[1]), -2, 0, kept), Triangle::upper, 0)};
}

Value singular_values(Builder& b, Value x) { return rotated_vectors(b, x).lengths.values; }

SingularFactors singular_factors(Builder& b, Value x, Basis basis) {
  const auto [vectors, rotation, lengths] = rotated_vectors(b, x);
  const Dim m = x.dim(-2), n = x.dim(-1), k = min(m, n), is_wide = less(m, n);
  const int64_t row = x.rank() - 2;
  // Unlike dividing by the lengths, QR finds a direction for a vector of length 0 too.
  const QrFactors qr = qr_factor(b, transposed(b, rows_in_order(b, vectors, lengths.indices)), basis);
  const Value short_side = over_first(b,
                                      {transposed(b, rows_in_order(b, rotation, lengths.indices)),
                                       unsqueeze(b, narrow_axis(b, diagonal_of(b, qr.r), -1, 0, k), -2)},
                                      [](const Exprs& e) { return select(e[1] < 0, -e[0], e[0]); });
  const auto side = [&](const Dim& size, const Dim& is_short) {
    const Expr takes_short = not_equal(Expr(is_short), 0);
    return b.map(joined(part_of(x.shape(), 0, row), {size, basis == Basis::complete ? size : k}), [&](const Dims& i) {
      return select(takes_short, load_if(takes_short, short_side, as_exprs(i)),
                    load_if(~takes_short, qr.q, as_exprs(i)));
    });
  };
  return {side(m, is_wide), lengths.values, transposed(b, side(n, negate(is_wide)))};
}

Eigenpairs symmetric_eigenpairs(Builder& b, Value x, Triangle stored) {
  const Dims batch = batch_of(x);
  const Dim n = square_size(b, x);
  const int64_t row = x.rank() - 2;
  const Value whole = b.map(joined(batch, {n, n}), [&](const Dims& i) {
    const Dim low = min(i[row], i[row + 1]), high = max(i[row], i[row + 1]);
    return cast(x[joined(part_of(i, 0, row), stored == Triangle::lower ? Dims{high, low} : Dims{low, high})],
                DType::f64);
  });
  // Shifted past its norm, the matrix is positive definite, and so its singular vectors are its eigenvectors.
  const Value unit = scaled_down(b, whole, matrix_scale(b, whole));
  const Value shifted = over_first(b, {unit, l2_norm(b, unit, axes_from(x.rank(), row)), identity_like(b, unit)},
                                   [](const Exprs& e) { return e[0] + 2 * e[1] * e[2]; });
  const Value vectors = orthogonalized(b, shifted)[1];
  const Value terms = over_first(b, {matmul(b, vectors, whole), vectors}, [](const Exprs& e) { return e[0] * e[1]; });
  const Ranked values = top_k(b, pick(b, sum(b, terms, one_axis(x.rank(), -1)), -1, 0), n, -1, false);
  return {values.values, transposed(b, rows_in_order(b, vectors, values.indices))};
}

}  // namespace pliant
