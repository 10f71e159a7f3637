// Matmuls of 8-bit integers, whose zero points are taken out of the sums afterwards.
#include "compiler/operators/integer_matmul.h"

#include "compiler/operators/basic.h"
#include "compiler/operators/byte_codes.h"
#include "compiler/operators/matmul.h"
#include "compiler/operators/stored_weights.h"

namespace pliant {
namespace {

// With a size of 1 on that axis.
Value sums_along(Builder& b, Value codes, int64_t axis) {
  return b.map(replaced(codes.shape(), axis, 1), [&](const Dims& i) {
    return b.sum({codes.dim(axis)}, [&](const Dims& k) { return cast(codes[replaced(i, axis, k[0])], DType::i32); });
  });
}

// Checks that the zero points broadcast to their operand, and are the same all along its inner axis.
void check_zero_points(Builder& b, Value zero_point, Value x, int64_t inner_axis) {
  if (zero_point) broadcast_to(b, zero_point, replaced(x.shape(), inner_axis, 1));
}

bool is_byte_matrix(const std::optional<Dequantized>& found, Value x, int64_t inner_axis) {
  return found && info(found->code.type()).bits == 8 && !varies_along(found->zero, x, inner_axis) &&
         !varies_along(found->scale, x, inner_axis) && x.dim(inner_axis).range().high <= kLongestExactSum;
}

}  // namespace

Value integer_matmul(Builder& b, Value left, Value left_zero, Value right, Value right_zero) {
  if (left.rank() == 0 || right.rank() == 0)
    throw Error(ErrorCode::model, "cannot multiply {} by {}: expected at least one axis", left.type(), right.type());
  if (right.rank() == 1) return pick(b, integer_matmul(b, left, left_zero, unsqueeze(b, right, 1), right_zero), -1, 0);
  if (left.rank() == 1) return pick(b, integer_matmul(b, unsqueeze(b, left, 0), left_zero, right, right_zero), -2, 0);
  check_zero_points(b, left_zero, left, left.rank() - 1);
  check_zero_points(b, right_zero, right, right.rank() - 2);

  const ByteCodes rows = byte_codes(b, left, left_zero, DType::u8),
                  columns = byte_codes(b, right, right_zero, DType::i8);
  const Value products = byte_matmul(b, rows.codes, columns.codes);
  const Value row_sums = columns.zero ? sums_along(b, rows.codes, left.rank() - 1) : Value();
  const Value column_sums = rows.zero ? sums_along(b, columns.codes, right.rank() - 2) : Value();
  return b.map(products.shape(), [&](const Dims& i) {
    const auto at = [&](Value x) { return broadcast_element(x, products.shape(), i); };
    const auto zero = [&](const ByteCodes& x) { return x.zero ? std::optional(at(x.zero)) : std::nullopt; };
    return centred_sum(
        products[i], left.dim(-1), zero(rows), [&] { return at(row_sums); }, zero(columns),
        [&] { return at(column_sums); });
  });
}

Value matmul_of_dequantized(Builder& b, Value left, Value right) {
  const std::optional<Dequantized> columns = as_dequantized(b, right);
  if (!is_byte_matrix(columns, right, -2)) return {};
  const std::optional<Dequantized> rows = as_dequantized(b, left);
  if (!is_byte_matrix(rows, left, -1)) return {};
  const auto codes = [&](const Dequantized& found, Value x) {
    return b.map(x.shape(), [&](const Dims& i) { return at_index(found.code, i); });
  };
  const Value left_codes = codes(*rows, left), left_zero = distinct_elements(b, rows->zero, left);
  const Value right_codes = codes(*columns, right), right_zero = distinct_elements(b, columns->zero, right);
  return elementwise(b,
                     {integer_matmul(b, left_codes, left_zero, right_codes, right_zero),
                      distinct_elements(b, rows->scale, left), distinct_elements(b, columns->scale, right)},
                     [](const Exprs& e) { return cast(e[0], DType::f32) * (e[1] * e[2]); });
}

}  // namespace pliant
