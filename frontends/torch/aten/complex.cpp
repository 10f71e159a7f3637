#include "frontends/torch/aten/complex.h"

#include <algorithm>

#include "frontends/torch/files/element_types.h"
#include "frontends/torch/objects/form.h"

namespace pliant::torch_import {
namespace {

auto& complex_rules() {
  static std::map<std::string_view, decltype(ComplexRule::translate), std::less<>> rules;
  return rules;
}

Form form_of_items(Context& context, const Object& list) { return describe(context, list).parts[0].parts[0]; }

ListRef parts_of_items(Context& context, const Object& list, int part) {
  if (has_known_length(context, list)) {
    Objects items = items_of(context, list);
    for (Object& item : items) item = complex_part(context, context.resolved(item), part);
    return make_list(context, std::move(items));
  }
  const Form form = form_of_items(context, list);
  Values blank;
  flatten(context, form, Undefined{}, blank);
  std::span<const Value> leaves = blank;
  return generate_list(
      context, length_of(context, list), complex_part(context, rebuild(context, form, leaves), part),
      [&context, list, part](const Dim& i) { return complex_part(context, item_at(context, list, i), part); });
}

}  // namespace

ComplexRules::ComplexRules(std::initializer_list<ComplexRule> rules) {
  for (const auto& [names, translate] : rules)
    for (const std::string_view name : Schema::names_in(names)) complex_rules()[name] = translate;
}

bool involves_complex(const Call& call) {
  for (size_t i = 0; i < call.values().size(); ++i) {
    const bool is_operand = call.schema().takes_tensors(i) || call.schema().type_at(i) == "Scalar";
    if (is_operand && is_complex(call.context, call.values()[i])) return true;
  }
  const Integer* code = call["dtype"].get_if<Integer>();
  return code && is_complex_code(code->value.constant().value_or(0));
}

Object translate_complex(Call& call, const RealForm& real) {
  const auto rule = complex_rules().find(call.name);
  if (rule == complex_rules().end())
    throw Error(ErrorCode::unsupported,
                "{} is not supported for complex tensors; compute it from their `real` and `imag` parts", call.name);
  return rule->second(call, real);
}

bool is_complex(Context& context, const Object& operand) {
  if (const TensorRef* tensor = operand.get_if<TensorRef>()) return tensor->is_complex;
  if (const Maybe* maybe = operand.get_if<Maybe>()) return is_complex(context, *maybe->value);
  const ListRef* list = operand.get_if<ListRef>();
  const Object& contents = list ? context.heap[list->contents] : operand;
  if (const Tuple* tuple = contents.get_if<Tuple>())
    return std::ranges::any_of(*tuple->items,
                               [&](const Object& item) { return !item.is<ListRef>() && is_complex(context, item); });
  return list && contents.is<Columns, Generated>() && form_of_items(context, operand).is_complex;
}

Object complex_part(Context& context, const Object& operand, int part) {
  if (operand.is<None>() || (part == 0 && !is_complex(context, operand))) return operand;
  if (operand.is_number()) return operand.is<Real>() ? Object(Real::of(0)) : Integer{0};
  if (operand.is<ListRef, Tuple>()) return parts_of_items(context, operand, part);
  const TensorRef& x = operand.as<TensorRef>("a tensor");
  const Planes planes = read_planes(context, x);
  const Value plane = part == 0 ? planes.re : planes.im;
  TensorRef result =
      context.tensor(plane ? plane : fill(context.b, planes.re.shape(), constant(x.dtype, 0)), context.layout(x));
  result.is_number = x.is_number;
  return result;
}

TensorRef from_parts(Context& context, const Object& re, const Object& im) {
  if (re.is_number()) return complex_number(context, re.number(), im.number());
  const TensorRef &first = re.as<TensorRef>("a tensor"), &second = im.as<TensorRef>("a tensor");
  TensorRef result = from_planes(context, {context.read(first), context.read(second)}, context.layout(first));
  result.is_number = first.is_number && second.is_number;
  return result;
}

Planes read_planes(Context& context, const TensorRef& x) {
  return x.is_complex ? planes_of(context.b, context.read(x.as_real())) : Planes{context.read(x)};
}

TensorRef from_planes(Context& context, const Planes& x, const Layout& layout) {
  return x.im ? from_pairs(context, pairs_of(context.b, x), layout) : context.tensor(x.re, layout);
}

TensorRef from_pairs(Context& context, Value pairs, const Layout& layout) {
  if (pairs.dtype() != DType::f32 && pairs.dtype() != DType::f64)
    throw Error(ErrorCode::unsupported, "expected the parts of a complex tensor to be f32 or f64, found {}",
                pairs.dtype());
  return context.tensor(pairs, layout_of_pairs(layout)).as_complex();
}

TensorRef complex_number(Context& context, const Expr& re, const Expr& im) {
  Builder& b = context.b;
  TensorRef number = from_planes(context, {b.scalar(cast(re, DType::f64)), b.scalar(cast(im, DType::f64))});
  number.is_number = true;
  return number;
}

}  // namespace pliant::torch_import
