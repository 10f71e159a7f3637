#include "embed/ort/containers.h"

#include <cstring>
#include <numeric>

#include "embed/ort/entry.h"

namespace pliant::ort {
namespace {

// Of entries with equal keys, ONNX Runtime keeps the first in a map that a caller makes, and the last in a model's.
enum class Kept : bool { first, last };

template <typename Key>
std::vector<int64_t> ascending(std::span<const Key> keys, Kept kept) {
  std::vector<int64_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  if (kept == Kept::last) std::ranges::reverse(order);
  const auto key_at = [&](int64_t position) -> const Key& { return keys[position]; };
  std::ranges::stable_sort(order, {}, key_at);
  order.erase(std::ranges::unique(order, {}, key_at).begin(), order.end());
  return order;
}

// The positions of the distinct keys, from the least.
std::vector<int64_t> order_of(const Tensor& keys, Kept kept) {
  if (keys.dtype() == DType::string) return ascending<std::string>(keys.elements<std::string>(), kept);
  if (keys.dtype() == DType::i64) return ascending<int64_t>(keys.elements<int64_t>(), kept);
  throw Error(ErrorCode::usage, "expected keys of i64 or of strings, found {}", describe(keys));
}

// The elements at `first` plus each of `positions`.
Tensor picked(const Tensor& from, std::span<const int64_t> positions, int64_t first = 0) {
  Tensor result = Tensor::allocate(from.dtype(), std::array{std::ssize(positions)});
  const int64_t width = size_of(from.dtype());
  for (int64_t i = 0; i < result.size(); ++i) {
    const int64_t at = first + positions[i];
    if (from.dtype() == DType::string)
      result.elements<std::string>()[i] = from.elements<std::string>()[at];
    else
      std::memcpy(static_cast<char*>(result.data()) + i * width, static_cast<char*>(from.data()) + at * width, width);
  }
  return result;
}

// The caller's memory may be aligned less than its elements need.
Tensor aligned(const Tensor& tensor) {
  return reinterpret_cast<uintptr_t>(tensor.data()) % size_of(tensor.dtype()) == 0 ? tensor : copy_of(tensor);
}

List list_of(DType dtype, std::optional<DType> key_dtype, std::vector<OrtValue> items) {
  return {dtype, key_dtype, std::make_shared<const std::vector<OrtValue>>(std::move(items))};
}

Map make_map(std::span<const OrtValue* const> parts) {
  if (parts.size() != 2)
    throw Error(ErrorCode::usage, "expected the keys and the values, found {} parts", parts.size());
  const Tensor keys = aligned(tensor_in(*parts[0]));
  const Tensor& values = tensor_in(*parts[1]);
  if (keys.rank() > 1 || values.rank() > 1 || keys.size() != values.size())
    throw Error(ErrorCode::usage, "expected a list of keys and as many values, found {} and {}", describe(keys),
                describe(values));
  const std::vector<int64_t> order = order_of(keys, Kept::first);
  return {picked(keys, order), picked(values, order)};
}

// Those of a list that has this item.
std::pair<DType, std::optional<DType>> element_types(const OrtValue& item) {
  if (const auto* map = std::get_if<Map>(&item.content)) return {map->values.dtype(), map->keys.dtype()};
  return {tensor_in(item).dtype(), std::nullopt};
}

// Nothing can write to a map, so only a tensor needs a copy.
OrtValue detached(const OrtValue& item, OrtAllocator& allocator) {
  const auto* tensor = std::get_if<Tensor>(&item.content);
  return tensor ? OrtValue{copy_of(*tensor, allocator)} : item;
}

List make_list(std::span<const OrtValue* const> given) {
  if (given.empty()) throw Error(ErrorCode::usage, "expected at least one item, which tells the sequence's type");
  const auto types = element_types(*given[0]);
  std::vector<OrtValue> items;
  for (const OrtValue* item : given) {
    if (element_types(*item) != types)
      throw Error(ErrorCode::usage, "expected items of one type, found {} and then {}", describe_value(*given[0]),
                  describe_value(*item));
    items.push_back(detached(*item, default_allocator()));
  }
  return list_of(types.first, types.second, std::move(items));
}

size_t part_count(const OrtValue& value) {
  if (const auto* list = std::get_if<List>(&value.content)) return list->items->size();
  if (std::holds_alternative<Map>(value.content)) return 2;
  throw Error(ErrorCode::usage, "expected a sequence or a map, found {}", describe_value(value));
}

OrtValue part_of(const OrtValue& value, size_t index, OrtAllocator& allocator) {
  checked_index(index, part_count(value), "parts");
  if (const auto* map = std::get_if<Map>(&value.content))
    return {copy_of(index == 0 ? map->keys : map->values, allocator)};
  return detached((*std::get<List>(value.content).items)[index], allocator);
}

OrtValue from_maps(const Port& port, const Tensor& given_keys, const Tensor& values) {
  const std::vector<int64_t> order = order_of(given_keys, Kept::last);
  const Tensor keys = picked(given_keys, order);
  if (!port.is_sequence) return {Map{keys, picked(values, order)}};
  std::vector<OrtValue> maps(values.shape()[0]);
  for (int64_t row = 0; row < std::ssize(maps); ++row)
    maps[row].content = Map{keys, picked(values, order, row * given_keys.size())};
  return {list_of(port.dtype, port.key_dtype, std::move(maps))};
}

}  // namespace

Datum to_input(const Port& port, const OrtValue& value) {
  if (std::holds_alternative<None>(value.content)) return {};
  const auto* map = std::get_if<Map>(&value.content);
  const auto* list = std::get_if<List>(&value.content);
  if (port.key_dtype && port.is_sequence)
    throw Error(ErrorCode::unsupported, "input {:?}: this library gives a model no sequence of maps", port.name);
  // To a run, a map looks like a sequence, and a sequence without items has no type.
  if (port.key_dtype.has_value() != (map != nullptr) || (list && (list->key_dtype || list->dtype != port.dtype)))
    throw Error(ErrorCode::input, "input {:?}: expected {}, found {}{}", port.name, describe_type(port),
                describe_value(value),
                list ? fmt::format(" of {}{}", list->key_dtype ? "maps to " : "", list->dtype) : "");
  if (map) return Sequence({map->keys, map->values});
  if (!list) return aligned(tensor_in(value));
  std::vector<Tensor> items;
  for (const OrtValue& item : *list->items) items.push_back(tensor_in(item));
  return Sequence(std::move(items));
}

OrtValue from_output(const Port& port, const Datum& output) {
  if (std::holds_alternative<None>(output)) return {};
  to_dtype(to_element_type(port.dtype));
  if (const auto* tensor = std::get_if<Tensor>(&output)) return {*tensor};
  const std::vector<Tensor>& parts = std::get<Sequence>(output).items();
  if (port.key_dtype) return from_maps(port, parts[0], parts[1]);
  std::vector<OrtValue> items(parts.size());
  for (size_t i = 0; i < parts.size(); ++i) items[i].content = parts[i];
  return {list_of(port.dtype, std::nullopt, std::move(items))};
}

void add_container_entries(OrtApi& api) {
  PLIANT_ENTRY(CreateValue) = [](const OrtValue* const* given, size_t count, ONNXType kind) {
    const std::span<const OrtValue* const> parts = full_array_of(given, count, "values");
    if (kind == ONNX_TYPE_MAP) return new OrtValue{make_map(parts)};
    if (kind == ONNX_TYPE_SEQUENCE) return new OrtValue{make_list(parts)};
    throw Error(ErrorCode::usage, "expected ONNX_TYPE_SEQUENCE or ONNX_TYPE_MAP, found {}", static_cast<int>(kind));
  };
  PLIANT_ENTRY(GetValueCount) = [](const OrtValue& value) { return part_count(value); };
  PLIANT_ENTRY(GetValue) = [](const OrtValue& value, int index, OrtAllocator& allocator) {
    return new OrtValue(part_of(value, index, allocator));
  };
}

}  // namespace pliant::ort
