#include "frontends/torch/objects/form.h"

#include <algorithm>

#include "compiler/operators/basic.h"
#include "frontends/torch/objects/lists.h"

namespace pliant::torch_import {
namespace {

using Kind = Form::Kind;

constexpr int kMaxDepth = 64;  // A list can hold itself.

Form unusable(std::string reason) { return {.kind = Kind::unusable, .text = std::move(reason)}; }

Form describe_at(Context& context, const Object& object, int depth);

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
  if (const auto* columns = object.get_if<Columns>()) return {.kind = Kind::columns, .parts = {*columns->item}};
  if (const auto* generated = object.get_if<Generated>())
    return {.kind = Kind::columns, .parts = {generalized(inner(*generated->sample))}};
  if (const auto* list = object.get_if<ListRef>())
    return {.kind = Kind::list, .origins = {list->contents}, .parts = {inner(context.heap[list->contents])}};
  if (const auto* dict = object.get_if<DictRef>())
    return {.kind = Kind::dict, .origins = {dict->contents}, .parts = {inner(context.heap[dict->contents])}};
  if (const auto* tuple = object.get_if<Tuple>()) {
    Form form{.kind = Kind::tuple, .text = tuple->type};
    for (const Object& item : *tuple->items) form.parts.push_back(inner(item));
    return form;
  }
  const auto* tensor = object.get_if<TensorRef>();
  if (!tensor) return {.kind = Kind::opaque};
  const Form storage = inner(context.heap[tensor->storage]);
  if (storage.kind != Kind::storage) return unusable(storage.text);
  const Layout& layout = context.layout(*tensor);
  return {.kind = Kind::tensor,
          .type = tensor->steps ? Type::tensor(tensor->dtype, tensor->steps->back().shape) : storage.type,
          .is_number = tensor->is_number,
          .order = layout.is_packed() ? layout.order : std::nullopt,
          .may_be_borrowed = context.heap.borrowed(tensor->storage) != 0,
          .origins = {tensor->storage}};
}

Form describe_at(Context& context, const Object& object, int depth) {
  if (depth > kMaxDepth) throw Error(ErrorCode::limit, "lists are nested past the limit of {}", kMaxDepth);
  context.count_step();
  Form form = structure_of(context, object, depth);
  form.fixed = object;
  return form;
}

// The form of a list's items, from that of its contents.
Form item_form(const Form& contents) {
  Form item;
  for (const Form& part : contents.parts) item = join(item, generalized(part));
  return item;
}

Form join_optional(const Form& first, const Form& second, const Chooser& choose) {
  const auto content = [](const Form& form) {
    if (form.kind == Kind::none) return Form{};
    return form.kind == Kind::maybe ? form.parts[0] : form;
  };
  return {.kind = Kind::maybe, .parts = {join(content(first), content(second), choose)}};
}

// Stands in for a tensor that nothing will read, without changing what is known of the rank.
Value placeholder(Builder& b, const Type& type) {
  Dims shape(std::countr_zero(type.ranks), 0);
  for (size_t axis = 0; axis < type.shape.size(); ++axis) shape[axis] = type.shape[axis].constant().value_or(0);
  return fill(b, shape, constant_bits(type.dtype, 0));
}

Value take(std::span<const Value>& leaves) {
  const Value first = leaves.front();
  leaves = leaves.subspan(1);
  return first;
}

size_t count_leaves(const Form& form) {
  if (form.fixed) return 0;
  size_t count = (form.kind >= Kind::integer && form.kind <= Kind::storage) || form.kind == Kind::maybe ? 1 : 0;
  for (const Form& part : form.parts) count += count_leaves(part);
  return count;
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
  if (either_is(Kind::none) || either_is(Kind::maybe)) return join_optional(first, second, choose);

  const auto is_contents = [](const Form& form) {
    return form.kind == Kind::columns || (form.kind == Kind::tuple && form.text.empty());
  };
  const bool is_alike = first.kind == second.kind && first.parts.size() == second.parts.size();
  if (!is_alike && is_contents(first) && is_contents(second)) {
    Form item = join(item_form(first), item_form(second));
    if (const std::optional<std::string> reason = why_not_in_columns(item)) return unusable(*reason);
    return {.kind = Kind::columns, .parts = {std::move(item)}};
  }
  if (!is_alike || first.kind == Kind::opaque)
    return unusable("strings, objects, the keys of a dict and the type of a value cannot be chosen at run time");
  if (first.type.dtype != second.type.dtype)
    return unusable(fmt::format("a tensor is {} or {}, depending on a branch or a loop; give it one element type",
                                first.type.dtype, second.type.dtype));

  Form joined{.kind = first.kind, .text = first.text, .type = first.type, .origins = first.origins};
  joined.is_number = first.is_number && second.is_number;
  if (first.order == second.order) joined.order = first.order;
  joined.may_be_borrowed = first.may_be_borrowed || second.may_be_borrowed;
  joined.origins.insert(second.origins.begin(), second.origins.end());
  for (size_t i = 0; i < first.parts.size(); ++i) joined.parts.push_back(join(first.parts[i], second.parts[i], choose));
  const auto reason = joined.kind == Kind::columns ? why_not_in_columns(joined.parts[0]) : std::nullopt;
  return reason ? unusable(*reason) : joined;
}

bool is_equivalent(const Form& a, const Form& b, Address first_ignored) {
  if (a.fixed || b.fixed) return a.fixed && b.fixed && identical(*a.fixed, *b.fixed);
  const auto is_same = [&](const Form& x, const Form& y) { return is_equivalent(x, y, first_ignored); };
  return a.kind == b.kind && a.is_number == b.is_number && a.order == b.order &&
         a.may_be_borrowed == b.may_be_borrowed && std::ranges::equal(a.parts, b.parts, is_same) &&
         std::equal(a.origins.begin(), a.origins.lower_bound(first_ignored), b.origins.begin(),
                    b.origins.lower_bound(first_ignored));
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
    case Kind::real: return leaves.push_back(b.scalar(is_absent ? Real::of(0).value : object.number()));
    case Kind::tensor: {
      const TensorRef* tensor = is_absent ? nullptr : &object.as<TensorRef>("a tensor");
      leaves.push_back(tensor ? context.read_any_rank(*tensor) : placeholder(b, form.type));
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

Object rebuild(Context& context, const Form& form, std::span<const Value>& leaves, std::optional<Address> container) {
  if (form.fixed) return *form.fixed;
  const auto rebuild_part = [&](const Form& part) { return rebuild(context, part, leaves, container); };
  const auto with_origins = [&](Address address) {
    for (const Address origin : container ? std::set{*container} : form.origins)
      context.heap.may_share(address, origin);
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
      with_origins(tensor.storage);
      if (form.may_be_borrowed) context.heap.set_borrowed(tensor.storage, context.b.element(take(leaves)));
      return tensor;
    }
    case Kind::list: return ListRef{new_cell(rebuild_part(form.parts[0]))};
    case Kind::dict: return DictRef{new_cell(rebuild_part(form.parts[0]))};
    case Kind::tuple: {
      Objects items;
      std::ranges::transform(form.parts, std::back_inserter(items), rebuild_part);
      return Tuple(std::move(items), form.text);
    }
    case Kind::columns: {
      Columns columns{std::make_shared<const Form>(form.parts[0]), Values(count_leaves(form))};
      for (Value& column : columns.columns) column = take(leaves);
      return columns;
    }
    case Kind::maybe: {
      const Dim present = context.b.element(take(leaves));
      return Maybe{present, std::make_shared<const Object>(rebuild_part(form.parts[0]))};
    }
    default: return Undefined{};
  }
}

void hold_items(Context& context, Address address, const Form& item) {
  for (const Address origin : item.origins) context.heap.may_share(address, origin);
  for (const Form& part : item.parts) hold_items(context, address, part);
}

}  // namespace pliant::torch_import
