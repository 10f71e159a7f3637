#include "frontends/torch/aten/promotion.h"

#include <algorithm>

#include "compiler/ir/narrow.h"
#include "frontends/torch/aten/result_layouts.h"

namespace pliant::torch_import {
namespace {

int category(DType dtype) {
  if (dtype == DType::boolean) return 0;
  return is_float(dtype) ? 2 : 1;
}

bool counts_as_number(const Object& operand) {
  return operand.is_number() || operand.as<TensorRef>("a tensor").is_number;
}

DType type_of(const Object& operand) {
  return operand.is_number() ? operand.number().type() : operand.as<TensorRef>("a tensor").dtype;
}

}  // namespace

bool can_hold(DType target, DType source) { return category(target) >= category(source); }

DType promoted(DType first, DType second) {
  if (first == second) return first;
  if (category(first) != category(second)) return can_hold(first, second) ? first : second;
  if (size_of(first) < size_of(second)) std::swap(first, second);
  if (size_of(first) > size_of(second) && !(is_unsigned(first) && is_signed(second))) return first;
  if (is_float(first)) return DType::f32;
  if (size_of(first) == 1) return DType::i16;
  throw Error(ErrorCode::model, "{} and {} have no common type", first, second);
}

DType result_type(Context& context, const Objects& operands) {
  std::array<std::optional<DType>, 3> by_weight;
  for (const Object& operand : operands) {
    size_t weight = 2;
    if (!counts_as_number(operand)) weight = context.shape(*operand.get_if<TensorRef>()).empty() ? 1 : 0;
    std::optional<DType>& so_far = by_weight[weight];
    so_far = promoted(so_far.value_or(DType::boolean), type_of(operand));
  }
  if (!by_weight[0] && !by_weight[1]) return by_weight[2].value_or(DType::f32);
  if (by_weight[2] == DType::f64) by_weight[2] = DType::f32;
  DType result = DType::boolean;
  for (const std::optional<DType>& dtype : by_weight)
    if (dtype && !can_hold(result, *dtype)) result = *dtype;
  return result;
}

// c10 takes a float to uint8 through int64, and leaves the rest to the CPU. That converts to 32 or 64 bits, and gives
// the lowest such integer for NaN and for what is out of range.
Expr converted(const Expr& x, DType dtype) {
  if (!is_float(x.type()) || !is_integer(dtype)) return cast(x, dtype);
  const bool is_wide = dtype == DType::u8 || dtype == DType::u32 || size_of(dtype) == 8;
  const DType whole = is_wide ? DType::i64 : DType::i32;
  const auto truncated = [&](const Expr& value) {
    return cast(select(abs(value) < (is_wide ? 0x1p63 : 0x1p31), cast(value, whole), lowest(whole)), dtype);
  };
  const Expr value = widened(x);
  if (dtype != DType::u64) return truncated(value);
  return select(value >= 0x1p63, truncated(value - 0x1p63) ^ constant_bits(dtype, saturating::kMin), truncated(value));
}

Value converted(Builder& b, Value x, DType dtype) {
  if (!is_float(x.dtype()) || !is_integer(dtype)) return cast(b, x, dtype);
  return b.map(x.shape(), [&](const Dims& i) { return converted(x[i], dtype); });
}

Object python_number(Context& context, const Expr& value) {
  // Python's ints do not wrap around, and `arange(start, start + n)` needs the sum as a formula.
  if (value.type() == DType::i64)
    if (const std::optional<Dim> formula = context.b.checked_dim(value, Builder::LinearOverflow::fails))
      return Integer{*formula};
  if (value.type() == DType::i64 && value->operation == Operation::mul && !context.ints_wrap) {
    const Expr product = cast(value->operands[0], DType::f64) * cast(value->operands[1], DType::f64);
    context.b.require(context.b.element(context.b.scalar(abs(product) < 0x1p63)),
                      "expected a result that fits an int64, found one that overflows");
  }
  return context.item(context.b.scalar(value));
}

Object pointwise(Call& call, const Objects& operands, Domain domain, const Compute& compute) {
  const bool is_python = std::ranges::all_of(operands, counts_as_number);
  DType dtype = result_type(call.context, operands);
  if (domain == Domain::floats) dtype = is_python ? DType::f64 : float_type(dtype);
  if (domain == Domain::numbers && is_python) dtype = promoted(dtype, DType::i64);
  DType working = is_narrow(dtype) ? DType::f32 : dtype;
  if (domain == Domain::numbers && dtype == DType::boolean) working = DType::i32;

  Values tensors;
  for (const Object& operand : operands)
    if (const TensorRef* tensor = operand.get_if<TensorRef>()) tensors.push_back(call.context.read(*tensor));
  const auto element = [&](const Exprs& loaded) {
    const auto compute_from = [&](DType rounded) {
      Exprs all;
      auto next = loaded.begin();
      for (const Object& operand : operands) {
        const Expr stored = cast(operand.is_number() ? operand.number() : *next++, rounded);
        all.push_back(cast(is_narrow(rounded) ? widen(stored) : stored, working));
      }
      return compute(all);
    };
    const Expr result = compute_from(working);
    if (result.type() != DType::boolean) return cast(result, is_half(dtype) ? working : dtype);
    // A comparison with a half rounds both sides to halves, which arithmetic does not.
    return is_narrow(dtype) ? compute_from(dtype) : result;
  };
  if (tensors.empty()) return python_number(call.context, element({}));
  Value elements = elementwise(call.b, tensors, element);
  if (elements.dtype() != DType::boolean) elements = call.b.stored_as(elements, dtype);
  TensorRef result = call.result(elements, layout_of_pointwise(call.context, operands, elements.shape()));
  result.is_number = is_python;
  return result;
}

}  // namespace pliant::torch_import
