#include "compiler/operators/matmul.h"

#include "compiler/operators/basic.h"
#include "compiler/operators/integer_matmul.h"

namespace pliant {
namespace {

// Packing costs about as much as a matmul with a few rows, so it only pays with more rows or for a constant.
constexpr int64_t kRowsWorthPacking = 2;

Value add(Builder& b, Value x, Value addend) {
  return addend ? elementwise(b, {x, broadcast_to(b, addend, x.shape())}, [](const Exprs& e) { return e[0] + e[1]; })
                : x;
}

bool are_bytes(Value left, Value right) { return left.dtype() == DType::u8 && right.dtype() == DType::i8; }

Value sum_of_products(Builder& b, Value left, Value right, const Dims& shape, const Dim& depth) {
  const int64_t rank = std::ssize(shape);
  return b.map(shape, [&](const Dims& index) {
    return b.sum({depth}, [&](const Dims& k) {
      const Expr first = left[replaced(index, rank - 1, k[0])], second = right[replaced(index, rank - 2, k[0])];
      return are_bytes(left, right) ? cast(first, DType::i32) * cast(second, DType::i32) : first * second;
    });
  });
}

// The kernel takes two batch axes, so any before those are merged into the first.
Value with_two_batch_axes(Builder& b, Value x) {
  if (!x || x.rank() <= 4) return x;
  return b.reshape(
      x, inserted(part_of(x.shape(), x.rank() - 3, x.rank()), 0, product(part_of(x.shape(), 0, x.rank() - 3))));
}

bool is_one_matrix(Value x) { return product(part_of(x.shape(), 0, x.rank() - 2)) == 1; }

bool is_worth_packing(Value left, Value right) {
  return is_one_matrix(right) || left.dim(-2).range().high >= kRowsWorthPacking;
}

Value matmul_of_matrices(Builder& b, Value left, Value right, Value addend, Rows rounding) {
  const Dim depth = b.require_equal(
      left.dim(-1), right.dim(-2),
      fmt::format("cannot multiply {} by {}: the inner sizes are {{}} and {{}}", left.type(), right.type()));
  const Dims batch =
      broadcast_shapes(b, part_of(left.shape(), 0, left.rank() - 2), part_of(right.shape(), 0, right.rank() - 2));
  const Dim rows = left.dim(-2), columns = right.dim(-1);
  const Dims shape = joined(batch, {rows, columns});
  const auto repeated = [&](Value x) {
    const Dims full = joined(batch, {x.dim(-2), x.dim(-1)});
    return b.map(full, [&](const Dims& index) { return broadcast_element(x, full, index); });
  };

  const bool has_kernel = left.dtype() == DType::f32 || are_bytes(left, right);
  if (!has_kernel || !is_worth_packing(left, right))
    return add(b, sum_of_products(b, repeated(left), repeated(right), shape, depth), addend);

  if (is_one_matrix(right) && !batch.empty()) {
    // One tall matmul. A row to add is the same for that; any other addend would need copying.
    const bool is_row = addend && addend.rank() == 1;
    const Value tall = b.reshape(left, {product(part_of(left.shape(), 0, left.rank() - 1)), left.dim(-1)});
    const Value result =
        matmul_of_matrices(b, tall, b.reshape(right, {right.dim(-2), columns}), is_row ? addend : Value(), rounding);
    return add(b, b.reshape(result, shape), is_row ? Value() : addend);
  }
  const Value start = addend ? broadcast_to(b, addend, shape) : Value();
  return b.reshape(b.matmul(with_two_batch_axes(b, repeated(left)), with_two_batch_axes(b, repeated(right)),
                            with_two_batch_axes(b, start), rounding),
                   shape);
}

}  // namespace

Value matmul(Builder& b, Value left, Value right, Value addend, Rows rounding) {
  const DType dtype = left.dtype();
  if (left.rank() == 0 || right.rank() == 0 || right.dtype() != dtype || (addend && addend.dtype() != dtype))
    throw Error(ErrorCode::model, "cannot multiply {} by {}: expected one element type and at least one axis",
                left.type(), right.type());
  if (is_narrow(dtype) && is_float(dtype)) {
    const auto wide = [&](Value x) { return x ? cast(b, x, DType::f32) : x; };
    return b.stored_as(matmul(b, wide(left), wide(right), wide(addend), rounding), dtype);
  }
  if (right.rank() == 1) return add(b, pick(b, matmul(b, left, unsqueeze(b, right, 1), {}, rounding), -1, 0), addend);
  if (left.rank() == 1) return add(b, pick(b, matmul(b, unsqueeze(b, left, 0), right, {}, rounding), -2, 0), addend);
  if (const Value in_integers = is_worth_packing(left, right) ? matmul_of_dequantized(b, left, right) : Value())
    return add(b, in_integers, addend);
  return matmul_of_matrices(b, left, right, addend, rounding);
}

Value byte_matmul(Builder& b, Value left, Value right) { return matmul_of_matrices(b, left, right, {}, Rows::exact); }

}  // namespace pliant
