#include "frontends/torch/objects/ports.h"

#include "compiler/operators/basic.h"
#include "frontends/torch/objects/columns.h"
#include "frontends/torch/objects/item_form.h"
#include "frontends/torch/objects/lists.h"

namespace pliant::torch_import {
namespace {

Value list_output(Context& context, const ListRef& list, const Form& form) {
  return number_type(item_form(form.parts[0])) ? as_numbers(context, list) : as_sequence(context, list);
}

// A list of tuples or dicts whose length varies is an output for each of their fields. Gives a tuple or a dict of
// lists.
Object transposed(Context& context, const Form& item, const Dim& count, const std::function<Object(const Dim&)>& at) {
  if (item.fixed) return *item.fixed;
  switch (item.kind) {
    case Form::Kind::none: return None{};
    case Form::Kind::maybe:
      throw Error(ErrorCode::unsupported, "a result that is a list whose length varies cannot hold optionals");
    case Form::Kind::dict: {
      const auto entries = [&](const Dim& i) { return context.heap[at(i).as<DictRef>("a dict").contents]; };
      return DictRef{context.heap.add(transposed(context, item.parts[0], count, entries))};
    }
    case Form::Kind::tuple: {
      Objects fields;
      const auto next_field = [&](const Dim& i) { return (*at(i).as<Tuple>("a tuple").items)[fields.size()]; };
      for (const Form& field : item.parts) fields.push_back(transposed(context, field, count, next_field));
      return Tuple(std::move(fields), item.text);
    }
    default: return make_list(context, columns_of(context, count, at, kept_apart(item)));
  }
}

Value single_output(Context& context, const Object& result, const Form& form) {
  if (result.is<None, Undefined>()) return context.b.none({.ranks = 0});
  if (result.is_number()) return context.b.scalar(result.number());
  if (const auto* list = result.get_if<ListRef>()) return list_output(context, *list, form);
  return context.read_any_rank(
      result.as<TensorRef>("tensors, numbers, or tuples, lists or dicts of them, as results").as_real());
}

void add_under(Context& context, IrFunction& function, const std::string& name, const Object& result, const Form& form,
               const Dim& present) {
  Builder& b = context.b;
  if (const auto* maybe = result.get_if<Maybe>())
    return add_under(context, function, name, *maybe->value, form.parts[0], both(present, maybe->present));
  if (const auto* dict = result.get_if<DictRef>()) {
    const Objects& entries = *context.heap[dict->contents].as<Tuple>("a dict").items;
    for (size_t i = 0; i < entries.size(); i += 2) {
      const std::string key = entries[i].is<Text>() ? entries[i].get_if<Text>()->text : to_string(entries[i].integer());
      add_under(context, function, fmt::format("{}.{}", name, key), entries[i + 1], form.parts[0].parts[i + 1],
                present);
    }
    return;
  }
  // A list of tuples, such as the cache of each layer, is no sequence of tensors.
  const Form& contents = result.is<ListRef>() ? form.parts[0] : form;
  if (result.is<ListRef>() && contents.kind == Form::Kind::columns && !contents.parts[0].parts.empty() &&
      contents.parts[0].kind != Form::Kind::list) {
    const Object fields = transposed(context, contents.parts[0], length_of(context, result),
                                     [&](const Dim& i) { return item_at(context, result, i); });
    return add_under(context, function, name, fields, describe(context, fields), present);
  }
  if (contents.kind == Form::Kind::tuple &&
      (result.is<Tuple>() || (!contents.parts.empty() && !contents.parts[0].parts.empty()))) {
    const Objects items = items_of(context, result);
    for (size_t i = 0; i < items.size(); ++i)
      add_under(context, function, fmt::format("{}.{}", name, i), items[i], contents.parts[i], present);
    return;
  }
  Value output = single_output(context, result, form);
  if (b.decide(present) != 1 && !output.type().is_optional)
    output =
        b.branch(present, [&] { return Values{b.some(output)}; }, [&] { return Values{b.none(output.type())}; })[0];
  function.output_names.push_back(name);
  function.body->yields.push_back(output);
}

}  // namespace

TensorRef weight_tensor(Context& context, const StoredTensor& stored, Builder* outer) {
  const Value elements = to_constant(outer ? *outer : context.b, stored);
  const Layout layout = layout_with(stored.sizes, stored.strides);
  return stored.type.is_complex ? context.tensor(elements, layout_of_pairs(layout)).as_complex()
                                : context.tensor(elements, layout);
}

Object input_tensor(Context& context, const std::string& name, Value parameter) {
  TensorRef tensor = context.tensor(parameter);
  context.note(name, tensor, {}, context.note_count());
  return tensor;
}

Object list_of_tensors(Context& context, Value sequence) {
  const Address callers = context.heap.add(Unusable{});  // Stands for the caller's tensors.
  context.heap.set_borrowed(callers, 1);
  Form item{.kind = Form::Kind::tensor, .type = sequence.type(), .order = AxisOrder(), .origins = {callers}};
  item.type.kind = Type::Kind::tensor;
  return make_list(context, adopted_columns(context.b, repeatable(kept_apart(item)), {sequence}));
}

void set_default(Context& context, IrFunction& function, size_t input, const Object& number) {
  const Value scalar = context.b.scalar(cast(number.number(), function.body->parameters[input].dtype()));
  if (const std::optional<Tensor> known = context.b.constant_value(scalar)) function.defaults[input] = *known;
}

void add_outputs(Context& context, IrFunction& function, const std::string& name, const Object& result) {
  context.move_to(fmt::format("the result {:?}", name));
  add_under(context, function, name, result, describe(context, result), 1);
}

}  // namespace pliant::torch_import
