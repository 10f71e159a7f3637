#include "frontends/torch/objects/lists.h"

#include <algorithm>

#include "compiler/operators/basic.h"
#include "compiler/operators/sequence.h"
#include "frontends/torch/objects/columns.h"
#include "frontends/torch/objects/item_form.h"
#include "frontends/torch/objects/write_back.h"

namespace pliant::torch_import {
namespace {

constexpr int64_t kLongestSpelledOut = 1 << 16;

// The heap keeps the list as it was, so a change costs as much as the list is long.
void replace_items(Context& context, const ListRef& list, Objects items) {
  for (size_t pairs = items.size() / 2; pairs > 0; --pairs) context.count_step();
  items.shrink_to_fit();
  replace_contents(context, list, Tuple(std::move(items)));
}

ListRef new_list(Heap& heap, Object contents) {
  const ListRef list{heap.add(std::move(contents))};
  heap.set_loose(list.contents);
  return list;
}

Dim checked(Builder& b, const Dim& position, const Dim& size) {
  b.require(both(less_equal(-size, position), less(position, size)), "index {} is out of range for a list of {} items",
            {position, size});
  return select(less(position, 0), position + size, position);
}

// For the items of a list together with `others`.
Form form_with(Context& context, const Object& contents, std::vector<Form> others = {}) {
  std::ranges::copy(describe(context, contents).parts, std::back_inserter(others));
  Form item = common_form(others);
  if (const std::optional<std::string> reason = why_not_in_columns(item))
    throw Error(ErrorCode::unsupported, "{}", *reason);
  return item;
}

Object item_in(Context& context, const Object& list, const Dim& position) {
  const Object contents = contents_of(context, list);
  if (const auto* generated = contents.get_if<Generated>()) return (*generated->item)(position);
  if (const auto* tuple = contents.get_if<Tuple>(); tuple && position.is_constant())
    return (*tuple->items)[position.constant_term()];
  const Columns columns = to_columns(context, list);
  const Object item = row_at(context, columns, position);
  if (list.is<ListRef>()) note_taken(context, list.get_if<ListRef>()->contents, position, *columns.item, item);
  return item;
}

// A list of numbers inside a list of varying length.
Value inner_numbers(Context& context, const Object& list) {
  const Value numbers = list.is<ListRef, Tuple>() ? as_numbers(context, list) : Value();
  if (!numbers) throw Error(ErrorCode::unsupported, "expected a list of tensors, of numbers or of lists of numbers");
  return numbers;
}

}  // namespace

ListRef make_list(Context& context, Objects items) { return new_list(context.heap, Tuple(std::move(items))); }

ListRef make_list(Context& context, const Dims& integers) {
  Objects items;
  for (const Dim& integer : integers) items.emplace_back(Integer{integer});
  return make_list(context, std::move(items));
}

ListRef make_list(Context& context, Columns contents) {
  const std::shared_ptr<const Form> item = contents.item;
  const ListRef list = new_list(context.heap, std::move(contents));
  hold_items(context, list.contents, *item);
  return list;
}

ListRef generate_list(Context& context, const Dim& size, Object sample, std::function<Object(const Dim&)> item) {
  return {context.heap.add(Generated{size, std::make_shared<const Object>(std::move(sample)),
                                     std::make_shared<const decltype(item)>(std::move(item))})};
}

Object list_of_elements(Context& context, Value tensor) {
  Builder& b = context.b;
  if (tensor.rank() == 0) return context.item(tensor);
  const Object sample = list_of_elements(context, fill(b, removed(tensor.shape(), 0), constant(tensor.dtype(), 0)));
  const Form item = common_form(std::array{describe(context, sample)});
  if (const std::optional<DType> dtype = number_type(item))
    return make_list(context, adopted_columns(b, item, {cast(b, tensor, *dtype)}));
  const auto row = [&](const Dim& position) { return list_of_elements(context, pick(b, tensor, 0, position)); };
  return make_list(context, columns_of(context, tensor.dim(0), row, item));
}

Object contents_of(Context& context, const Object& list) {
  if (list.is<Tuple>()) return list;
  const Object& contents = context.heap[list.as<ListRef>("a list").contents];
  if (contents.is<Unusable>()) contents.refuse("a list");
  return contents;
}

Dim length_of(Context& context, const Object& list) {
  const Object contents = contents_of(context, list);
  if (const auto* columns = contents.get_if<Columns>()) return count_rows(context.b, *columns);
  if (const auto* generated = contents.get_if<Generated>()) return generated->size;
  return std::ssize(*contents.as<Tuple>("a list").items);
}

bool has_known_length(Context& context, const Object& list) {
  const Dim length = length_of(context, list);
  return length.is_constant() &&
         (length.constant_term() <= kLongestSpelledOut || contents_of(context, list).is<Tuple>());
}

bool is_spelled_out(Context& context, const Object& list) {
  return has_known_length(context, list) && !contents_of(context, list).is<Columns>();
}

Object item_at(Context& context, const Object& list, const Dim& position) {
  return item_in(context, list, checked(context.b, position, length_of(context, list)));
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
  for (int64_t i = 0; i < std::ssize(items); ++i) items[i] = item_in(context, list, i);
  return items;
}

ListRef copy_of(Context& context, const Object& list) {
  const Object contents = contents_of(context, list);
  if (contents.is<Columns>()) return make_list(context, *contents.get_if<Columns>());
  return has_known_length(context, list) ? make_list(context, items_of(context, list))
                                         : ListRef{context.heap.add(contents)};
}

void insert_item(Context& context, const ListRef& list, const Dim& position, const Object& item) {
  const Dim size = length_of(context, list);
  const Dim place = position == size ? size : clamp(select(less(position, 0), position + size, position), 0, size);
  if (place.is_constant() && is_spelled_out(context, list))
    return replace_items(context, list, inserted(items_of(context, list), place.constant_term(), item));
  const Object contents = contents_of(context, list);
  const Form form = form_with(context, contents, {describe(context, item)});
  const Columns columns = to_columns(context, contents, place == size ? form : kept_apart(form));
  const Dim row = place == size ? count_rows(context.b, columns) : place;
  replace_contents(context, list, with_row_inserted(context, columns, row, item));
  note_stored(context, list.contents, row, form, item);
}

void replace_item(Context& context, const ListRef& list, const Dim& position, const Object& item) {
  const Dim place = checked(context.b, position, length_of(context, list));
  if (place.is_constant() && is_spelled_out(context, list))
    return replace_items(context, list, replaced(items_of(context, list), place.constant_term(), item));
  const Object contents = contents_of(context, list);
  const Form form = kept_apart(form_with(context, contents, {describe(context, item)}));
  replace_contents(context, list, with_row_replaced(context, to_columns(context, contents, form), place, item));
  note_stored(context, list.contents, place, form, item);
}

void erase_item(Context& context, const ListRef& list, const Dim& position) {
  const Dim size = length_of(context, list), place = checked(context.b, position, size);
  if (place.is_constant() && is_spelled_out(context, list))
    return replace_items(context, list, removed(items_of(context, list), place.constant_term()));
  const Object contents = contents_of(context, list);
  const Columns columns = to_columns(context, contents, kept_apart(form_with(context, contents)));
  replace_contents(context, list, without_row(context.b, columns, place));
}

void extend_list(Context& context, const ListRef& list, const Object& more) {
  if (is_spelled_out(context, list) && is_spelled_out(context, more)) {
    Objects items = items_of(context, list);
    std::ranges::move(items_of(context, more), std::back_inserter(items));
    return replace_items(context, list, std::move(items));
  }
  const Object first = contents_of(context, list), second = contents_of(context, more);
  const Form form = form_with(context, first, describe(context, second).parts);
  const Columns start = to_columns(context, first, form);
  replace_contents(context, list, concatenated(context.b, start, to_columns(context, second, form)));
}

void replace_contents(Context& context, const ListRef& list, const Object& contents) {
  forget_places(context, list.contents);
  change_cell(context, list.contents, contents);
  if (contents.is<Columns>()) hold_items(context, list.contents, *contents.get_if<Columns>()->item);
}

Value as_sequence(Context& context, const ListRef& list) {
  Builder& b = context.b;
  if (length_of(context, list) == 0) return b.list(DType::f32, {});
  const Object contents = contents_of(context, list);
  const Form form = kept_apart(form_with(context, contents));
  const Columns columns = to_columns(context, contents, form);
  const Value first = columns.columns[0];
  const bool holds_vectors =
      form.kind == Form::Kind::list && form.parts[0].kind == Form::Kind::columns && number_type(form.parts[0].parts[0]);
  if (form.kind == Form::Kind::tensor || number_type(form) || holds_vectors)
    return first.type().is_tensor() ? unstack(b, first, 0) : first;
  if (form.kind == Form::Kind::undefined) return b.list(DType::f32, {});
  const Value rows = b.loop(count_rows(b, columns), {}, [&](const Dim& i, const Values&) {
    return Builder::Iteration{.scans = {inner_numbers(context, row_at(context, columns, i))}};
  })[0];
  return unstack(b, rows, 0);
}

Value as_stacked(Context& context, const Object& list) {
  const Form item = item_form(describe(context, contents_of(context, list)));
  if (item.kind != Form::Kind::tensor || item.is_complex) return as_numbers(context, list);
  const Value column = to_columns(context, list).columns[0];
  return column.type().is_tensor() ? column : Value();
}

Value as_numbers(Context& context, const Object& list) {
  const Form item = item_form(describe(context, contents_of(context, list)));
  if (item.kind == Form::Kind::undefined) return fill(context.b, {0}, Dim(0));
  return number_type(item) ? to_columns(context, list).columns[0] : Value();
}

Columns to_columns(Context& context, const Object& list) {
  const Object contents = contents_of(context, list);
  return contents.is<Columns>() ? *contents.get_if<Columns>()
                                : to_columns(context, contents, form_with(context, contents));
}

Columns to_columns(Context& context, const Object& contents, const Form& item) {
  if (const auto* columns = contents.get_if<Columns>()) return widened(context, *columns, item);
  if (const auto* generated = contents.get_if<Generated>())
    return columns_of(context, generated->size, *generated->item, item);
  return columns_of(context, *contents.as<Tuple>("a list").items, item);
}

}  // namespace pliant::torch_import
