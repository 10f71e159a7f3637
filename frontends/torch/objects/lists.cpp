#include "frontends/torch/objects/lists.h"

#include <algorithm>

#include "compiler/operators/basic.h"

namespace pliant::torch_import {
namespace {

using Kind = Form::Kind;

constexpr int64_t kLongestSpelledOut = 1 << 16;

// The heap keeps the list as it was, so a change costs as much as the list is long.
void replace_items(Context& context, const ListRef& list, Objects items) {
  for (size_t pairs = items.size() / 2; pairs > 0; --pairs) context.count_step();
  items.shrink_to_fit();
  context.heap.mutate(list.contents, Tuple(std::move(items)));
}

Object contents_of(Context& context, const Object& list) {
  if (list.is<Tuple>()) return list;
  const Object& contents = context.heap[list.as<ListRef>("a list").contents];
  if (contents.is<Unusable>()) contents.refuse("a list");
  return contents;
}

Dim size_of_contents(Builder& b, const Object& contents) {
  if (const auto* columns = contents.get_if<Columns>()) return b.list_size(columns->columns[0]);
  if (const auto* generated = contents.get_if<Generated>()) return generated->size;
  return std::ssize(*contents.as<Tuple>("a list").items);
}

Dim checked(Builder& b, const Dim& position, const Dim& size) {
  b.require(both(less_equal(-size, position), less(position, size)), "index {} is out of range for a list of {} items",
            {position, size});
  return select(less(position, 0), position + size, position);
}

Form common_form(Context& context, const Object& contents, const Object& extra = Undefined{}) {
  Form item = generalized(describe(context, extra));
  for (const Form& part : describe(context, contents).parts) item = join(item, generalized(part));
  if (const std::optional<std::string> reason = why_not_in_columns(item))
    throw Error(ErrorCode::unsupported, "{}", *reason);
  return item;
}

Object item_in(Context& context, const Object& contents, const Dim& position, std::optional<Address> list) {
  if (const auto* generated = contents.get_if<Generated>()) return (*generated->item)(position);
  if (const auto* columns = contents.get_if<Columns>()) {
    Values row;
    for (const Value column : columns->columns) row.push_back(context.b.list_get(column, position));
    std::span<const Value> leaves = row;
    return rebuild(context, *columns->item, leaves, list);
  }
  const Objects& items = *contents.as<Tuple>("a list").items;
  if (position.is_constant()) return items[position.constant_term()];
  return item_in(context, to_columns(context, contents, common_form(context, contents)), position, std::nullopt);
}

Values with_row(Context& context, Values columns, const Dim& position, const Form& form, const Object& item) {
  Values row;
  flatten(context, form, item, row);
  for (size_t i = 0; i < row.size(); ++i) columns[i] = context.b.list_insert(columns[i], position, row[i]);
  return columns;
}

bool has_kind(const Form& form, const std::function<bool(const Form&)>& matches) {
  return matches(form) || std::ranges::any_of(form.parts, [&](const Form& part) { return has_kind(part, matches); });
}

}  // namespace

ListRef make_list(Context& context, Objects items) { return {context.heap.add(Tuple(std::move(items)))}; }

ListRef make_list(Context& context, const Dims& integers) {
  Objects items;
  for (const Dim& integer : integers) items.emplace_back(Integer{integer});
  return make_list(context, std::move(items));
}

ListRef generate_list(Context& context, const Dim& size, Object sample, std::function<Object(const Dim&)> item) {
  return {context.heap.add(Generated{size, std::make_shared<const Object>(std::move(sample)),
                                     std::make_shared<const decltype(item)>(std::move(item))})};
}

Object list_of_elements(Context& context, Value tensor) {
  if (tensor.rank() == 0) return context.item(tensor);
  Object sample = list_of_elements(context, fill(context.b, removed(tensor.shape(), 0), constant(tensor.dtype(), 0)));
  return generate_list(context, tensor.dim(0), std::move(sample), [&context, tensor](const Dim& position) {
    return list_of_elements(context, pick(context.b, tensor, 0, position));
  });
}

Dim length_of(Context& context, const Object& list) { return size_of_contents(context.b, contents_of(context, list)); }

bool has_known_length(Context& context, const Object& list) {
  const Dim length = length_of(context, list);
  return length.is_constant() &&
         (length.constant_term() <= kLongestSpelledOut || contents_of(context, list).is<Tuple>());
}

Object item_at(Context& context, const Object& list, const Dim& position) {
  const Dim place = checked(context.b, position, length_of(context, list));
  const ListRef* reference = list.get_if<ListRef>();
  return item_in(context, contents_of(context, list), place,
                 reference ? std::optional(reference->contents) : std::nullopt);
}

Objects items_of(Context& context, const Object& list) {
  if (!has_known_length(context, list))
    throw Error(ErrorCode::unsupported, "expected a list whose length is known before the model runs");
  return unpack(context, list, length_of(context, list).constant_term());
}

Objects unpack(Context& context, const Object& list, size_t count) {
  context.b.require_equal(static_cast<int64_t>(count), length_of(context, list),
                          "expected {} values to unpack, found {}");
  const Object contents = contents_of(context, list);
  if (contents.is<Tuple>()) return *contents.get_if<Tuple>()->items;
  Objects items(count);
  for (int64_t i = 0; i < std::ssize(items); ++i)
    items[i] = item_in(context, contents, i, list.get_if<ListRef>()->contents);
  return items;
}

void insert_item(Context& context, const ListRef& list, const Dim& position, const Object& item) {
  const Dim size = length_of(context, list);
  const Dim place = position == size ? size : clamp(select(less(position, 0), position + size, position), 0, size);
  if (place.is_constant() && has_known_length(context, list))
    return replace_items(context, list, inserted(items_of(context, list), place.constant_term(), item));
  const Object contents = contents_of(context, list);
  const Form form = common_form(context, contents, item);
  Columns columns = to_columns(context, contents, form);
  columns.columns = with_row(context, columns.columns, place, form, item);
  context.heap.mutate(list.contents, std::move(columns));
  hold_items(context, list.contents, form);
}

void erase_item(Context& context, const ListRef& list, const Dim& position) {
  const Dim place = checked(context.b, position, length_of(context, list));
  if (place.is_constant() && has_known_length(context, list))
    return replace_items(context, list, removed(items_of(context, list), place.constant_term()));
  const Object contents = contents_of(context, list);
  const Form form = common_form(context, contents);
  Columns columns = to_columns(context, contents, form);
  for (Value& column : columns.columns) column = context.b.list_erase(column, place);
  context.heap.mutate(list.contents, std::move(columns));
  hold_items(context, list.contents, form);
}

Value as_sequence(Context& context, const ListRef& list) {
  if (length_of(context, list) == 0) return context.b.list(DType::f32, {});
  const Object contents = contents_of(context, list);
  const Form form = common_form(context, contents);
  if (!form.parts.empty()) throw Error(ErrorCode::unsupported, "expected a list of tensors or of numbers");
  return to_columns(context, contents, form).columns[0];
}

Columns to_columns(Context& context, const Object& contents, const Form& item) {
  Builder& b = context.b;
  Columns result{.item = std::make_shared<const Form>(item)};
  if (const auto* columns = contents.get_if<Columns>(); columns && is_equivalent(*columns->item, item, 0))
    return {result.item, columns->columns};

  Values blank;
  flatten(context, item, Undefined{}, blank);
  const Tuple* tuple = contents.get_if<Tuple>();
  Values rows;
  for (const Object& each : tuple ? *tuple->items : Objects()) flatten(context, item, each, rows);
  for (size_t leaf = 0; leaf < blank.size(); ++leaf) {
    Values column;
    for (size_t at = leaf; at < rows.size(); at += blank.size()) column.push_back(rows[at]);
    result.columns.push_back(b.list(blank[leaf].dtype(), column));
  }
  if (tuple) return result;
  result.columns =
      b.loop(size_of_contents(b, contents), result.columns, [&](const Dim& position, const Values& so_far) {
        const Object each = item_in(context, contents, position, std::nullopt);
        return Builder::Iteration{.carried = with_row(context, so_far, position, item, each)};
      });
  return result;
}

std::optional<std::string> why_not_in_columns(const Form& item) {
  std::optional<std::string> reason;
  has_kind(item, [&](const Form& form) {
    if (form.kind == Kind::unusable) reason = form.text;
    if (form.kind == Kind::columns) reason = "a list whose length varies cannot hold other lists whose lengths vary";
    return reason.has_value();
  });
  if (!reason &&
      !has_kind(item, [](const Form& form) { return form.kind >= Kind::integer && form.kind <= Kind::tensor; }))
    reason = "a list that is changed or indexed at run time must hold tensors or numbers";
  return reason;
}

}  // namespace pliant::torch_import
