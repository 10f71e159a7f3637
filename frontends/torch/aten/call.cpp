#include "frontends/torch/aten/call.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "frontends/torch/aten/promotion.h"
#include "frontends/torch/aten/result_layouts.h"
#include "frontends/torch/aten/table.h"
#include "frontends/torch/files/element_types.h"

namespace pliant::torch_import {
namespace {

[[noreturn]] void refuse_unknown(std::string_view parameter) {
  throw Error(ErrorCode::unsupported, "expected `{}` to be known before the model runs", parameter);
}

}  // namespace

void refuse_training() {
  throw Error(ErrorCode::unsupported, "the module is in training mode; call eval() on it before exporting");
}

bool is_among(std::string_view name, std::string_view names) {
  return fmt::format(" {} ", names).find(fmt::format(" {} ", name)) != std::string::npos;
}

Call::Call(Context& within, std::string_view called, const Schema& schema, Objects values, Precision precision)
    : context(within), b(within.b), name(called), schema_(schema), values_(std::move(values)), precision_(precision) {}

const Object& Call::operator[](std::string_view parameter) const {
  static const Object kNone;
  const std::optional<size_t> position = schema_.position_of(parameter);
  return position ? values_[*position] : kNone;
}

Value Call::read(const Object& tensor) {
  if (context.resolved(tensor).is<None>()) return {};
  const Value elements = context.read(context.resolved(tensor).as<TensorRef>("a tensor"));
  if (precision_ == Precision::as_given || !is_float(elements.dtype()) || !is_narrow(elements.dtype())) return elements;
  if (identical(tensor, values_[0])) narrow_type_ = elements.dtype();
  return cast(b, elements, DType::f32);
}

Value Call::tensor(std::string_view parameter) { return read((*this)[parameter]); }

Value Call::operand(std::string_view parameter, DType dtype) {
  return (*this)[parameter].is_number() ? b.scalar(scalar(parameter, dtype)) : converted(b, tensor(parameter), dtype);
}

Objects Call::items(std::string_view parameter) const {
  const Object& list = (*this)[parameter];
  if (list.is<ListRef, Tuple>()) return items_of(context, list);
  return has(parameter) ? Objects{list} : Objects();
}

Values Call::tensors(std::string_view parameter) {
  Values all;
  for (const Object& item : items(parameter)) all.push_back(read(item));
  return all;
}

Dims Call::integers(std::string_view parameter) const {
  Dims all;
  for (const Object& item : items(parameter)) all.push_back(context.resolved(item).integer());
  return all;
}

Dims Call::integers(std::string_view parameter, int64_t count) const {
  Dims all = integers(parameter);
  if (all.size() == 1) all.resize(count, Dim(all[0]));
  if (std::ssize(all) != count)
    throw Error(ErrorCode::model, "expected `{}` to have {} elements, found {}", parameter, count, all.size());
  return all;
}

Expr Call::scalar(std::string_view parameter, DType dtype) {
  const Object& given = (*this)[parameter];
  return converted(given.is<TensorRef>() ? b.reshape(read(given), {})[{}] : given.number(), dtype);
}

bool Call::flag(std::string_view parameter) const { return has(parameter) && context.decide(integer(parameter)); }

size_t Call::choice(std::string_view parameter, std::initializer_list<std::string_view> allowed) const {
  const auto* found = std::ranges::find(allowed, text(parameter));
  if (found == allowed.end())
    throw Error(ErrorCode::model, "expected `{}` to be one of {}, found {:?}", parameter,
                fmt::join(allowed.begin(), allowed.end(), ", "), text(parameter));
  return found - allowed.begin();
}

DType Call::dtype(DType otherwise) const { return has("dtype") ? dtype_of_code(known("dtype")) : otherwise; }

int64_t Call::known(const Dim& value, std::string_view parameter) {
  if (!value.is_constant()) refuse_unknown(parameter);
  return value.constant_term();
}

std::optional<double> Call::number_if_known(std::string_view parameter) const {
  if (const Real* real = (*this)[parameter].get_if<Real>()) return real->known();
  const Dim value = integer(parameter);
  return value.is_constant() ? std::optional(static_cast<double>(value.constant_term())) : std::nullopt;
}

double Call::number(std::string_view parameter) const {
  const std::optional<double> value = number_if_known(parameter);
  if (!value) refuse_unknown(parameter);
  return *value;
}

int64_t Call::axis(int64_t rank, std::string_view parameter) const {
  return normalize_axis(known(parameter), std::max<int64_t>(rank, 1));
}

std::vector<int64_t> Call::axes(int64_t rank, std::string_view parameter) const {
  std::vector<int64_t> all;
  for (const Dim& given : integers(parameter)) {
    const int64_t next = normalize_axis(known(given, parameter), std::max<int64_t>(rank, 1));
    if (std::ranges::count(all, next) > 0) throw Error(ErrorCode::model, "axis {} is in `{}` twice", next, parameter);
    all.push_back(next);
  }
  return all;
}

Object Call::apply(std::string_view other_operator, Objects arguments) const {
  return call_operator(context, other_operator, {std::move(arguments)});
}

TensorRef Call::result(Value elements, const std::optional<Layout>& layout) const {
  if (narrow_type_ && !has("dtype") && elements.dtype() == DType::f32) elements = b.stored_as(elements, *narrow_type_);
  // A model that asks for autocast asks for its rounding too.
  if (context.autocast && elements.unrounded() && elements.type().is_ranked())
    elements = cast(b, elements.unrounded(), elements.dtype());
  return context.tensor(elements, layout ? *layout : layout_of_result(*this, elements));
}

}  // namespace pliant::torch_import
