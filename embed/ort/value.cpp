#include "embed/ort/value.h"

#include <fmt/ranges.h>

#include <cstring>
#include <utility>

#include "embed/ort/entry.h"

namespace pliant::ort {
namespace {

Tensor around_data(void* data, size_t bytes, const int64_t* sizes, size_t rank, ONNXTensorElementDataType type) {
  const DType dtype = to_dtype(type);
  if (dtype == DType::string)
    throw Error(ErrorCode::usage, "a tensor of strings owns its memory, so CreateTensorAsOrtValue makes it");
  const Tensor tensor = Tensor::borrow(dtype, array_of(sizes, rank, "sizes"), data);
  if (const size_t found = data ? bytes : 0; std::cmp_less(found, tensor.byte_size()))
    throw Error(ErrorCode::usage, "expected {} bytes for {}, found {}", tensor.byte_size(), describe(tensor), found);
  return tensor;
}

Tensor owned_by(OrtAllocator& allocator, DType dtype, std::span<const int64_t> shape, void* data) {
  return Tensor::borrow(dtype, shape, data, data ? std::shared_ptr<void>(data, GiveBack{&allocator}) : nullptr);
}

void* address_of(const Tensor& tensor, std::span<const int64_t> indices) {
  if (!std::ranges::equal(indices, tensor.shape(), [](int64_t at, int64_t size) { return at >= 0 && at < size; }))
    throw Error(ErrorCode::usage, "expected the position of an element of {}, found {}", describe(tensor), indices);
  int64_t offset = 0;
  for (size_t axis = 0; axis < indices.size(); ++axis) offset = offset * tensor.shape()[axis] + indices[axis];
  return static_cast<char*>(tensor.data()) + offset * size_of(tensor.dtype());
}

const Tensor& numbers_in(const OrtValue& value) {
  const Tensor& tensor = tensor_in(value);
  if (tensor.dtype() == DType::string) throw Error(ErrorCode::usage, "expected a tensor of numbers, found strings");
  return tensor;
}

ONNXType kind_of(const OrtValue& value) {
  constexpr ONNXType kKinds[] = {ONNX_TYPE_UNKNOWN, ONNX_TYPE_TENSOR, ONNX_TYPE_MAP, ONNX_TYPE_SEQUENCE};
  return kKinds[value.content.index()];
}

// Null for an empty value.
OrtTypeInfo* new_type_of(const OrtValue& value) {
  if (const auto* tensor = std::get_if<Tensor>(&value.content)) return new OrtTypeInfo{type_of(*tensor)};
  if (const auto* map = std::get_if<Map>(&value.content))
    return new OrtTypeInfo(type_of(Port{.dtype = map->values.dtype(), .key_dtype = map->keys.dtype()}));
  if (const auto* list = std::get_if<List>(&value.content))
    return new OrtTypeInfo(type_of(Port{.dtype = list->dtype, .is_sequence = true, .key_dtype = list->key_dtype}));
  return nullptr;
}

}  // namespace

std::string describe_value(const OrtValue& value) {
  if (const auto* tensor = std::get_if<Tensor>(&value.content)) return describe(*tensor);
  if (std::holds_alternative<Map>(value.content)) return "a map";
  return std::holds_alternative<List>(value.content) ? "a sequence" : "an empty value";
}

const Tensor& tensor_in(const OrtValue& value) {
  const auto* tensor = std::get_if<Tensor>(&value.content);
  if (!tensor) throw Error(ErrorCode::usage, "expected a tensor, found {}", describe_value(value));
  return *tensor;
}

DType to_dtype(ONNXTensorElementDataType type) {
  const std::optional<DType> dtype = dtype_numbered(type);
  if (!dtype)
    throw Error(ErrorCode::unsupported, "Pliant has no element type of the number {}", static_cast<int>(type));
  if (info(*dtype).bits < 8)
    throw Error(ErrorCode::unsupported, "this library passes no tensors of {}, whose elements share bytes", *dtype);
  return *dtype;
}

Tensor allocate_tensor(OrtAllocator& allocator, DType dtype, std::span<const int64_t> shape) {
  if (&allocator == &default_allocator() || dtype == DType::string) return Tensor::allocate(dtype, shape);
  return owned_by(allocator, dtype, shape, allocate_with(allocator, count_elements(shape) * size_of(dtype)));
}

void copy_elements(const Tensor& from, const Tensor& to) {
  if (from.dtype() == DType::string)
    std::ranges::copy(from.elements<std::string>(), to.elements<std::string>().begin());
  else if (from.size() > 0)
    std::memcpy(to.data(), from.data(), from.byte_size());
}

Tensor copy_of(const Tensor& tensor, OrtAllocator& allocator) {
  Tensor copy = allocate_tensor(allocator, tensor.dtype(), tensor.shape());
  copy_elements(tensor, copy);
  return copy;
}

void add_value_entries(OrtApi& api) {
  using Value = const OrtValue&;
  using Type = ONNXTensorElementDataType;
  PLIANT_ENTRY(CreateTensorAsOrtValue) = [](OrtAllocator& allocator, const int64_t* sizes, size_t rank, Type type) {
    return new OrtValue{allocate_tensor(allocator, to_dtype(type), array_of(sizes, rank, "sizes"))};
  };
  PLIANT_ENTRY(CreateTensorWithDataAsOrtValue) = [](const OrtMemoryInfo& memory, void* data, size_t bytes,
                                                    const int64_t* sizes, size_t rank, Type type) {
    return new OrtValue{around_data(data, bytes, sizes, rank, type), memory};
  };
  PLIANT_ENTRY(CreateTensorWithDataAndDeleterAsOrtValue) = [](OrtAllocator& deleter, void* data, size_t bytes,
                                                              const int64_t* sizes, size_t rank, Type type) {
    const Tensor checked = around_data(data, bytes, sizes, rank, type);
    return new OrtValue{owned_by(deleter, checked.dtype(), checked.shape(), data)};
  };
  api.ReleaseValue = release;

  PLIANT_ENTRY(HasValue) = [](Value value) { return kind_of(value) != ONNX_TYPE_UNKNOWN; };
  PLIANT_ENTRY(IsTensor) = [](Value value) { return kind_of(value) == ONNX_TYPE_TENSOR; };
  PLIANT_ENTRY(IsSparseTensor) = [](Value) { return false; };
  PLIANT_ENTRY(GetValueType) = [](Value value) { return kind_of(value); };
  PLIANT_ENTRY(GetTypeInfo) = [](Value value) { return new_type_of(value); };
  PLIANT_ENTRY(GetTensorTypeAndShape) = [](Value value) {
    return new OrtTensorTypeAndShapeInfo(type_of(tensor_in(value)));
  };
  PLIANT_ENTRY(GetTensorElementTypeAndShapeDataReference) = [](Value value, Type& type, const int64_t*& sizes) {
    const Tensor& tensor = tensor_in(value);
    type = to_element_type(tensor.dtype());
    sizes = tensor.rank() > 0 ? tensor.shape().data() : nullptr;
    return tensor.rank();
  };
  PLIANT_ENTRY(GetTensorMutableData) = [](Value value) { return tensor_in(value).data(); };
  PLIANT_ENTRY(GetTensorData) = [](Value value) { return tensor_in(value).data(); };
  PLIANT_ENTRY(GetTensorSizeInBytes) = [](Value value) { return numbers_in(value).byte_size(); };
  PLIANT_ENTRY(GetTensorMemoryInfo) = [](Value value) { return &value.memory; };
  PLIANT_ENTRY(TensorAt) = [](Value value, const int64_t* indices, size_t rank) {
    return address_of(numbers_in(value), array_of(indices, rank, "indices"));
  };
}

}  // namespace pliant::ort
