#include "embed/c/value.h"

#include <fmt/ranges.h>

#include "embed/c/boundary.h"
#include "vm/run/boundary.h"

using namespace pliant;
using namespace pliant::c;

namespace {

using Numbers = pliant_value_data::Numbers;
using Strings = pliant_value_data::Strings;
using Items = pliant_value_data::Items;

[[noreturn]] void refuse_kind(const pliant_value& value, const char* subject, const char* expected) {
  constexpr const char* kKinds[] = {"none", "a tensor of numbers", "a tensor of strings", "a sequence"};
  throw Error(ErrorCode::usage, "{} must be {}, but is {}", subject, expected, kKinds[value.content.index()]);
}

template <typename Content>
Content& content_of(const pliant_value* value, const char* expected) {
  auto* content = std::get_if<Content>(&required(value, "value")->content);
  if (!content) refuse_kind(*value, "the value", expected);
  return *content;
}

std::span<const int64_t> shape_of(const pliant_value& value, const char* expected) {
  if (const auto* strings = std::get_if<Strings>(&value.content)) return strings->shape();
  const DLTensor view = content_of<Numbers>(&value, expected).view();
  return {view.shape, static_cast<size_t>(view.ndim)};
}

// Catches a negative number that has been converted to a size.
void check_size(size_t size, const char* what) {
  if (size > kMaxElements) throw Error(ErrorCode::limit, "{} {} is past the limit of 2^48", what, size);
}

void check_index(size_t index, size_t count, const char* element, const char* container) {
  if (index >= count)
    throw Error(ErrorCode::usage, "there is no {} {}: the {} has {}", element, index, container, count);
}

pliant_value_data wrap_tensor(const Tensor& tensor, bool keeps_numbers) {
  if (tensor.dtype() == DType::string) return {tensor};
  return {Numbers(keeps_numbers ? tensor : Tensor::borrow(tensor.dtype(), tensor.shape(), tensor.data()))};
}

pliant_value_data wrap(const Datum& datum, bool keeps_numbers) {
  if (const auto* tensor = std::get_if<Tensor>(&datum)) return wrap_tensor(*tensor, keeps_numbers);
  const auto* sequence = std::get_if<Sequence>(&datum);
  if (!sequence) return {};
  Items items;
  items.reserve(sequence->items().size());
  for (const Tensor& item : sequence->items()) items.push_back(wrap_tensor(item, keeps_numbers));
  return {std::move(items)};
}

Tensor read_tensor(const pliant_value& value) {
  if (const auto* strings = std::get_if<Strings>(&value.content)) return *strings;
  return ForeignTensor(std::get<Numbers>(value.content).view()).read();
}

pliant_value_data borrow_numbers(const DLTensor* tensor) {
  return {Numbers(ForeignTensor(*required(tensor, "tensor")))};
}

}  // namespace

pliant_value_data c::value_of(const Datum& datum) { return wrap(datum, true); }

pliant_value_data c::borrowed_value_of(const Datum& datum) { return wrap(datum, false); }

Datum c::read_value(const pliant_value& value) {
  if (std::holds_alternative<None>(value.content)) return None();
  const auto* items = std::get_if<Items>(&value.content);
  if (!items) return read_tensor(value);
  std::vector<Tensor> tensors;
  tensors.reserve(items->size());
  for (const pliant_value& item : *items) tensors.push_back(read_tensor(item));
  return Sequence(std::move(tensors));
}

Datum c::copy_value(const pliant_value& value) {
  Datum datum = read_value(value);
  // The others are copies already, or strings, which nothing can change.
  for_each_tensor(datum, [](Tensor& tensor) {
    if (!tensor.owner()) tensor = tensor.clone();
  });
  return datum;
}

pliant_status pliant_value_borrow_tensor(const DLTensor* tensor, pliant_value** value) {
  return create(value, "value", [&] { return borrow_numbers(tensor); });
}

pliant_status pliant_value_copy_tensor(const DLTensor* tensor, pliant_value** value) {
  return create(value, "value", [&] { return value_of(copy_value(borrow_numbers(tensor))); });
}

pliant_status pliant_value_create_strings(const pliant_string* strings, size_t count, int32_t rank,
                                          const int64_t* shape, pliant_value** value) {
  return create(value, "value", [&] {
    const std::span<const int64_t> sizes = checked_shape(rank, shape);
    if (const size_t expected = count_elements(sizes); count != expected)
      throw Error(ErrorCode::usage, "the shape {} has {} elements, but {} strings were given", sizes, expected, count);
    if (count > 0) required(strings, "strings");
    const Tensor tensor = Tensor::allocate(DType::string, sizes);
    for (size_t i = 0; i < count; ++i) {
      const auto [data, size] = strings[i];
      if (size == 0) continue;
      if (!data) throw Error(ErrorCode::usage, "string {} has size {}, so its `data` must not be NULL", i, size);
      check_size(size, "a string's size");
      tensor.elements<std::string>()[i].assign(data, size);
    }
    return pliant_value_data{tensor};
  });
}

pliant_status pliant_value_create_sequence(const pliant_value* const* items, size_t count, pliant_value** value) {
  return create(value, "value", [&] {
    if (count > 0) required(items, "items");
    check_size(count, "a sequence's length");
    Items shared;
    shared.reserve(count);
    for (size_t i = 0; i < count; ++i) {
      if (!items[i]) throw Error(ErrorCode::usage, "item {} must not be NULL", i);
      if (!std::holds_alternative<Numbers>(items[i]->content) && !std::holds_alternative<Strings>(items[i]->content))
        refuse_kind(*items[i], fmt::format("item {}", i).c_str(), "a tensor");
      shared.push_back(*items[i]);
    }
    return pliant_value_data{std::move(shared)};
  });
}

pliant_status pliant_value_create_none(pliant_value** value) {
  return create(value, "value", [] { return pliant_value_data(); });
}

pliant_status pliant_value_copy(const pliant_value* value, pliant_value** copy) {
  return create(copy, "copy", [&] { return value_of(copy_value(*required(value, "value"))); });
}

void pliant_value_free(pliant_value* value) { delete value; }

pliant_kind pliant_value_kind(const pliant_value* value) {
  return value ? PLIANT_KIND_NONE + static_cast<pliant_kind>(value->content.index()) : PLIANT_KIND_INVALID;
}

pliant_status pliant_value_count(const pliant_value* value, size_t* count) {
  return guarded([&] {
    const auto* items = std::get_if<Items>(&required(value, "value")->content);
    *required(count, "count") = items ? items->size() : count_elements(shape_of(*value, "a tensor or a sequence"));
  });
}

pliant_status pliant_value_shape(const pliant_value* value, int32_t* rank, const int64_t** shape) {
  return guarded([&] {
    const std::span<const int64_t> sizes = shape_of(*required(value, "value"), "a tensor");
    required(rank, "rank");
    *required(shape, "shape") = sizes.data();
    *rank = static_cast<int32_t>(sizes.size());
  });
}

pliant_status pliant_value_tensor(const pliant_value* value, DLTensor* tensor) {
  return guarded([&] { *required(tensor, "tensor") = content_of<Numbers>(value, "a tensor of numbers").view(); });
}

pliant_status pliant_value_string(const pliant_value* value, size_t index, pliant_string* string) {
  return guarded([&] {
    const std::span<std::string> texts = content_of<Strings>(value, "a tensor of strings").elements<std::string>();
    check_index(index, texts.size(), "string", "tensor");
    *required(string, "string") = {texts[index].c_str(), texts[index].size()};
  });
}

pliant_status pliant_value_item(const pliant_value* value, size_t index, pliant_value** item) {
  return create(item, "item", [&] {
    const Items& items = content_of<Items>(value, "a sequence");
    check_index(index, items.size(), "item", "sequence");
    return items[index];
  });
}
