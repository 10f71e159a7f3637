#include "frontends/torch/objects/form.h"

#include <algorithm>

#include "compiler/operators/basic.h"
#include "frontends/torch/objects/columns.h"
#include "frontends/torch/objects/item_form.h"
#include "frontends/torch/objects/lists.h"

namespace pliant::torch_import {
namespace {

using Kind = Form::Kind;

constexpr int kMaxDepth = 64;  // A list can hold itself.

Form unusable(std::string reason) { return {.kind = Kind::unusable, .text = std::move(reason)}; }

Form describe_at(Context& context, const Object& object, int depth);

// `size`, if code anywhere in this function can make a tensor of that size, and otherwise kVaries.
Dim steady_size(const Module& module, const Dim& size) {
  const auto is_outermost = [&](const Atom* leaf) {
    return std::ranges::count(module.functions, module.definer(leaf).region(), &IrFunction::body) > 0;
  };
  return size.range().low >= 0 && std::ranges::all_of(size.leaves(), is_outermost) ? size : kVaries;
}

Type steady_type(const Module& module, Type type) {
  for (Dim& size : type.shape) size = steady_size(module, size);
  return type;
}

Form form_of_columns(const Module& module, const Columns& list) {
  const auto stacked = std::ranges::find_if(list.columns, [](Value column) { return column.type().is_tensor(); });
  return {.kind = Kind::columns,
          .length = stacked == list.columns.end() ? kVaries : steady_size(module, stacked->dim(0)),
          .parts = {*list.item}};
}

Form with_origin(const Heap& heap, Address cell, Form form) {
  form.origins = {cell};
  form.may_repeat = heap.may_be_derived(cell);
  form.is_loose = heap.is_loose(cell);
  return form;
}

Form structure_of(Context& context, const Object& object, int depth) {
  const auto inner = [&](const Object& part) { return describe_at(context, part, depth + 1); };
  if (object.is<Undefined, Unset>()) return {};
  if (object.is<None>()) return {.kind = Kind::none};
  if (object.is<Integer>()) return {.kind = Kind::integer};
  if (object.is<Boolean>()) return {.kind = Kind::boolean};
  if (object.is<Real>()) return {.kind = Kind::real};
  if (const auto* broken = object.get_if<Unusable>()) return unusable(broken->reason);
  if (const auto* storage = object.get_if<Storage>()) return {.kind = Kind::storage, .type = storage->elements.type()};
  if (const auto* maybe = object.get_if<Maybe>()) return {.kind = Kind::maybe, .parts = {inner(*maybe->value)}};
  if (const auto* columns = object.get_if<Columns>()) return form_of_columns(context.b.module(), *columns);
  // The other items may have other sizes than the sample, and share its memory.
  if (const auto* generated = object.get_if<Generated>())
    return {.kind = Kind::columns, .parts = {repeatable(without_sizes(generalized(inner(*generated->sample))))}};
  if (const auto* list = object.get_if<ListRef>())
    return with_origin(context.heap, list->contents,
                       {.kind = Kind::list, .parts = {inner(context.heap[list->contents])}});
  if (const auto* dict = object.get_if<DictRef>())
    return with_origin(context.heap, dict->contents,
                       {.kind = Kind::dict, .parts = {inner(context.heap[dict->contents])}});
  if (const auto* tuple = object.get_if<Tuple>()) {
    Form form{.kind = Kind::tuple, .text = tuple->type};
    for (const Object& item : *tuple->items) form.parts.push_back(inner(item));
    return form;
  }
  const auto* tensor = object.get_if<TensorRef>();
  if (!tensor) return {.kind = Kind::opaque};
  const Form storage = inner(context.heap[tensor->storage]);
  if (storage.kind != Kind::storage) return unusable(storage.text);
  const Layout& layout = context.layout(tensor->as_real());
  const Type type = tensor->steps ? Type::tensor(tensor->dtype, tensor->steps->back().shape) : storage.type;
  return with_origin(context.heap, tensor->storage,
                     {.kind = Kind::tensor,
                      .type = steady_type(context.b.module(), type),
                      .is_number = tensor->is_number,
                      .is_complex = tensor->is_complex,
                      .order = layout.is_packed() ? layout.order : std::nullopt,
                      .may_be_borrowed = context.heap.borrowed(tensor->storage) != 0});
}

Form describe_at(Context& context, const Object& object, int depth) {
  if (depth > kMaxDepth) throw Error(ErrorCode::limit, "lists are nested past the limit of {}", kMaxDepth);
  context.count_step();
  Form form = structure_of(context, object, depth);
  form.fixed = object;
  return form;
}

using Join = Form (*)(const Form&, const Form&, const Chooser&);

Form join_optional(const Form& first, const Form& second, const Chooser& choose, Join join_content) {
  const auto content = [](const Form& form) {
    if (form.kind == Kind::none) return Form{};
    return form.kind == Kind::maybe ? form.parts[0] : form;
  };
  return {.kind = Kind::maybe, .parts = {join_content(content(first), content(second), choose)}};
}

bool is_contents(const Form& form) {
  return form.kind == Kind::columns || (form.kind == Kind::tuple && form.text.empty());
}

Form join_as_columns(const Form& first, const Form& second) {
  Form item = join_items(item_form(first), item_form(second));
  if (const std::optional<std::string> reason = why_not_in_columns(item)) return unusable(*reason);
  const auto length = [](const Form& form) { return form.kind == Kind::tuple ? std::ssize(form.parts) : form.length; };
  return {.kind = Kind::columns,
          .length = length(first) == length(second) ? length(first) : kVaries,
          .parts = {std::move(item)}};
}

// `is_item` is set within columns, whose layout depends on more of the form.
bool are_equivalent(const Form& a, const Form& b, Address first_ignored, bool is_item) {
  if (a.fixed || b.fixed) return a.fixed && b.fixed && identical(*a.fixed, *b.fixed);
  if (is_item &&
      (a.type != b.type || a.length != b.length || a.may_repeat != b.may_repeat || a.is_kept_apart != b.is_kept_apart))
    return false;
  const auto is_same = [&](const Form& x, const Form& y) {
    return are_equivalent(x, y, first_ignored, is_item || a.kind == Kind::columns);
  };
  return a.kind == b.kind && a.is_loose == b.is_loose && a.is_number == b.is_number && a.is_complex == b.is_complex &&
         a.order == b.order && a.may_be_borrowed == b.may_be_borrowed &&
         std::ranges::equal(a.parts, b.parts, is_same) &&
         std::equal(a.origins.begin(), a.origins.lower_bound(first_ignored), b.origins.begin(),
                    b.origins.lower_bound(first_ignored));
}

// Stands in for a tensor that nothing will read, without changing what is known of the rank.
Value placeholder(Builder& b, const Type& type) {
  Dims shape(std::countr_zero(type.ranks), 0);
  for (size_t axis = 0; axis < type.shape.size(); ++axis)
    shape[axis] = max(type.shape[axis].constant().value_or(0), Dim(0));
  return fill(b, shape, constant_bits(type.dtype, 0));
}

Value take(std::span<const Value>& leaves) {
  const Value first = leaves.front();
  leaves = leaves.subspan(1);
  return first;
}

}  // namespace

Form describe(Context& context, const Object& object) { return describe_at(context, object, 0); }

Form generalized(Form form) {
  if (form.kind == Kind::opaque) {
    const Text* text = form.fixed->get_if<Text>();
    if (form.fixed->is<Name>() || (text && text->values.empty())) return form;
    return unusable(fmt::format("a value of type {} cannot be chosen at run time", type_name(*form.fixed)));
  }
  form.fixed.reset();
  form.may_be_borrowed = false;  // A list has one column for a tensor. Its origins still tell, though less exactly.
  for (Form& part : form.parts) part = generalized(std::move(part));
  return form;
}

Form without_sizes(Form form) {
  if (form.kind == Kind::tensor) std::ranges::fill(form.type.shape, kVaries);
  form.length = kVaries;
  for (Form& part : form.parts) part = without_sizes(std::move(part));
  return form;
}

std::optional<DType> number_type(const Form& form) {
  switch (form.kind) {
    case Kind::boolean: return DType::boolean;
    case Kind::integer: return DType::i64;
    case Kind::real: return DType::f64;
    default: return std::nullopt;
  }
}

Form join_items(const Form& first, const Form& second, const Chooser& choose) {
  if (first.kind != second.kind && number_type(first) && number_type(second))
    return {.kind = first.kind == Kind::real || second.kind == Kind::real ? Kind::real : Kind::integer};
  const auto may_be_number = [](const Form& form) {
    return number_type(form.kind == Kind::maybe ? form.parts[0] : form).has_value();
  };
  const bool are_optional_numbers =
      (first.kind == Kind::maybe || second.kind == Kind::maybe) && may_be_number(first) && may_be_number(second);
  Form joined = join(first, second, choose);
  return are_optional_numbers && !joined.fixed ? join_optional(first, second, choose, join_items) : joined;
}

Form join(const Form& first, const Form& second, const Chooser& choose) {
  if (first.fixed && second.fixed) {
    if (identical(*first.fixed, *second.fixed)) return first;
    if (std::optional<Object> chosen = choose ? choose(*first.fixed, *second.fixed) : std::nullopt)
      return {.kind = first.kind, .fixed = std::move(chosen)};
  }
  const auto either_is = [&](Kind kind) { return first.kind == kind || second.kind == kind; };
  if (either_is(Kind::undefined)) return generalized(first.kind == Kind::undefined ? second : first);
  if (either_is(Kind::unusable)) return unusable(first.kind == Kind::unusable ? first.text : second.text);
  if (first.kind == Kind::none && second.kind == Kind::none) return first;
  if (either_is(Kind::none) || either_is(Kind::maybe)) return join_optional(first, second, choose, join);

  const bool is_alike =
      first.kind == second.kind && first.text == second.text && first.parts.size() == second.parts.size();
  if ((!is_alike || first.kind == Kind::columns) && is_contents(first) && is_contents(second))
    return join_as_columns(first, second);
  if (!is_alike || first.kind == Kind::opaque)
    return unusable("strings, objects, the keys of a dict and the type of a value cannot be chosen at run time");
  if (first.is_complex != second.is_complex)
    return unusable("a tensor is real or complex, depending on a branch or a loop; give it one element type");
  if (first.type.dtype != second.type.dtype)
    return unusable(fmt::format("a tensor is {} or {}, depending on a branch or a loop; give it one element type",
                                first.type.dtype, second.type.dtype));

  Form joined{.kind = first.kind, .text = first.text, .type = first.type, .origins = first.origins};
  joined.is_complex = first.is_complex;
  if (joined.kind == Kind::tensor) joined.type = pliant::join(first.type, second.type);
  joined.is_loose = first.is_loose && second.is_loose;
  joined.may_repeat = first.may_repeat || second.may_repeat;
  joined.is_kept_apart = first.is_kept_apart || second.is_kept_apart;
  joined.is_number = first.is_number && second.is_number;
  if (first.order == second.order) joined.order = first.order;
  joined.may_be_borrowed = first.may_be_borrowed || second.may_be_borrowed;
  joined.origins.insert(second.origins.begin(), second.origins.end());
  for (size_t i = 0; i < first.parts.size(); ++i)
    joined.parts.push_back(join_items(first.parts[i], second.parts[i], choose));
  return joined;
}

bool is_equivalent(const Form& a, const Form& b, Address first_ignored) {
  return are_equivalent(a, b, first_ignored, false);
}

void flatten(Context& context, const Form& form, const Object& object, Values& leaves) {
  if (form.fixed) return;
  Builder& b = context.b;
  const bool is_absent = object.is<Undefined, Unset>();
  const auto flatten_part = [&](const Object& part) { flatten(context, form.parts[0], part, leaves); };
  switch (form.kind) {
    case Kind::integer:
    case Kind::boolean: {
      const DType dtype = form.kind == Kind::integer ? DType::i64 : DType::boolean;
      return leaves.push_back(b.scalars(dtype, {}, {is_absent ? 0 : object.integer()}));
    }
    case Kind::real:
      return leaves.push_back(b.scalar(is_absent ? Real::of(0).value : cast(object.number(), DType::f64)));
    case Kind::tensor: {
      const TensorRef* tensor = is_absent ? nullptr : &object.as<TensorRef>("a tensor");
      leaves.push_back(tensor ? context.read_any_rank(tensor->as_real()) : placeholder(b, form.type));
      if (form.may_be_borrowed)
        leaves.push_back(b.scalars(DType::boolean, {}, {tensor ? context.heap.borrowed(tensor->storage) : 0}));
      return;
    }
    case Kind::storage: return leaves.push_back(object.as<Storage>("a tensor").elements);
    case Kind::list: return flatten_part(is_absent ? object : context.heap[object.as<ListRef>("a list").contents]);
    case Kind::dict: return flatten_part(is_absent ? object : context.heap[object.as<DictRef>("a dict").contents]);
    case Kind::tuple:
      for (size_t i = 0; i < form.parts.size(); ++i)
        flatten(context, form.parts[i], is_absent ? object : (*object.as<Tuple>("a tuple").items)[i], leaves);
      return;
    case Kind::columns:
      for (const Value column : to_columns(context, is_absent ? Tuple() : object, form.parts[0]).columns)
        leaves.push_back(column);
      return;
    case Kind::maybe: {
      const Maybe* maybe = object.get_if<Maybe>();
      const bool is_none = is_absent || object.is<None>();
      leaves.push_back(b.scalars(DType::boolean, {}, {maybe ? maybe->present : Dim(!is_none)}));
      if (is_none) return flatten_part(Undefined{});
      return flatten_part(maybe ? *maybe->value : object);
    }
    default: return;
  }
}

Object rebuild(Context& context, const Form& form, std::span<const Value>& leaves) {
  if (form.fixed) return *form.fixed;
  const auto rebuild_part = [&](const Form& part) { return rebuild(context, part, leaves); };
  const auto with_origins = [&](Address address) {
    for (const Address origin : form.origins) context.heap.may_share(address, origin);
    if (!form.parts.empty() && form.parts[0].kind == Kind::columns) hold_items(context, address, form.parts[0]);
    return address;
  };
  const auto new_cell = [&](Object content) { return with_origins(context.heap.add(std::move(content))); };
  switch (form.kind) {
    case Kind::none: return None{};
    case Kind::unusable: return Unusable{form.text};
    case Kind::integer: return Integer{context.b.element(take(leaves))};
    case Kind::boolean: return Boolean{context.b.element(take(leaves))};
    case Kind::real: return context.real(take(leaves)[{}]);
    case Kind::storage: return Storage{take(leaves)};
    case Kind::tensor: {
      TensorRef tensor = context.tensor(take(leaves), {.order = form.order});
      tensor.is_number = form.is_number;
      tensor.is_complex = form.is_complex;
      with_origins(tensor.storage);
      if (form.is_loose) context.heap.set_loose(tensor.storage);
      if (form.may_be_borrowed) context.heap.set_borrowed(tensor.storage, context.b.element(take(leaves)));
      return tensor;
    }
    case Kind::list: {
      const ListRef list{new_cell(rebuild_part(form.parts[0]))};
      if (form.is_loose) context.heap.set_loose(list.contents);
      return list;
    }
    case Kind::dict: return DictRef{new_cell(rebuild_part(form.parts[0]))};
    case Kind::tuple: {
      Objects items;
      std::ranges::transform(form.parts, std::back_inserter(items), rebuild_part);
      return Tuple(std::move(items), form.text);
    }
    case Kind::columns: {
      Values columns(count_columns(form.parts[0]));
      for (Value& column : columns) column = take(leaves);
      return adopted_columns(context.b, form.parts[0], std::move(columns));
    }
    case Kind::maybe: {
      const Dim present = context.b.element(take(leaves));
      return Maybe{present, std::make_shared<const Object>(rebuild_part(form.parts[0]))};
    }
    default: return Undefined{};
  }
}

void hold_items(Context& context, Address address, const Form& item) {
  for (const Address origin : item.origins) context.heap.may_hold(address, origin);
  for (const Form& part : item.parts) hold_items(context, address, part);
}

}  // namespace pliant::torch_import
