#include "compiler/operators/byte_codes.h"

#include <algorithm>

#include "compiler/operators/basic.h"

namespace pliant {

ByteCodes byte_codes(Builder& b, Value x, Value zero_point, DType type) {
  if (x.dtype() != DType::u8 && x.dtype() != DType::i8)
    throw Error(ErrorCode::model, "expected u8 or i8, found {}", x.type());
  if (zero_point && zero_point.dtype() != x.dtype())
    throw Error(ErrorCode::model, "expected a zero point of type {}, found {}", x.dtype(), zero_point.type());
  const int flip = x.dtype() == type ? 0 : 0x80;
  const auto moved = [&](const Exprs& e) { return flip == 0 ? e[0] : bitcast(bitcast(e[0], DType::u8) ^ flip, type); };
  if (!zero_point) zero_point = b.scalar(constant(x.dtype(), 0));

  ByteCodes result{.codes = elementwise(b, {x}, moved)};
  const std::optional<Tensor> known = b.constant_value(zero_point);
  if (!known || std::ranges::count(known->elements<uint8_t>(), flip) != known->size())
    result.zero = elementwise(b, {zero_point}, [&](const Exprs& e) { return cast(moved(e), DType::i32); });
  return result;
}

Expr centred_sum(const Expr& products, const Dim& count, const std::optional<Expr>& left_zero,
                 const std::function<Expr()>& left_sum, const std::optional<Expr>& right_zero,
                 const std::function<Expr()>& right_sum) {
  Expr sum = left_zero ? products - *left_zero * right_sum() : products;
  if (!right_zero) return sum;
  return sum - *right_zero * (left_zero ? left_sum() - *left_zero * cast(count, DType::i32) : left_sum());
}

}  // namespace pliant
