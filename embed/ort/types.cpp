#include "embed/ort/types.h"

#include "embed/ort/entry.h"

namespace pliant::ort {
namespace {

using TensorInfo = OrtTensorTypeAndShapeInfo;

std::span<const Extent> extents_of(const TensorInfo& info) {
  return info.shape ? std::span<const Extent>(*info.shape) : std::span<const Extent>();
}

// -1 if a size is unknown.
int64_t element_count(const TensorInfo& info) {
  int64_t count = 1;
  for (const Extent& extent : extents_of(info)) {
    if (!extent.is_fixed()) return -1;
    if (__builtin_mul_overflow(count, extent.size, &count))
      throw Error(ErrorCode::limit, "the number of elements does not fit in 64 bits");
  }
  return count;
}

// Gives at least `rank` axes.
std::vector<Extent>& shape_to_edit(TensorInfo& info, size_t rank) {
  if (!info.shape) info.shape.emplace();
  info.shape->resize(std::max(rank, info.shape->size()));
  return *info.shape;
}

void add_tensor_type_entries(OrtApi& api) {
  using Info = const TensorInfo&;
  PLIANT_ENTRY(CreateTensorTypeAndShapeInfo) = [] { return new TensorInfo; };
  api.ReleaseTensorTypeAndShapeInfo = release;
  PLIANT_ENTRY(SetTensorElementType) = [](TensorInfo& info, ONNXTensorElementDataType type) { info.type = type; };
  PLIANT_ENTRY(SetDimensions) = [](TensorInfo& info, const int64_t* sizes, size_t rank) {
    array_of(sizes, rank, "sizes");
    shape_to_edit(info, 0).resize(rank);
    for (size_t axis = 0; axis < rank; ++axis) (*info.shape)[axis].size = sizes[axis];
  };
  PLIANT_ENTRY(SetSymbolicDimensions) = [](TensorInfo& info, const char** names, size_t count) {
    full_array_of(names, count, "names");
    std::vector<Extent>& shape = shape_to_edit(info, count);
    for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis].name = axis < count ? names[axis] : "";
  };
  PLIANT_ENTRY(GetTensorElementType) = [](Info info) { return info.type; };
  PLIANT_ENTRY(GetDimensionsCount) = [](Info info) { return extents_of(info).size(); };
  PLIANT_ENTRY(GetDimensions) = [](Info info, int64_t* sizes, size_t room) {
    const std::span<const Extent> shape = extents_of(info);
    for (size_t axis = 0; int64_t& size : array_of(sizes, std::min(room, shape.size()), "places for sizes"))
      size = shape[axis++].size;
  };
  PLIANT_ENTRY(GetSymbolicDimensions) = [](Info info, const char** names, size_t room) {
    const std::span<const Extent> shape = extents_of(info);
    for (size_t axis = 0; const char*& name : array_of(names, std::min(room, shape.size()), "places for names"))
      name = shape[axis++].name.c_str();
  };
  PLIANT_ENTRY(GetTensorShapeElementCount) = [](Info info) { return element_count(info); };
  api.TensorTypeAndShape_HasShape = [](const TensorInfo* info) noexcept { return info && info->shape; };
}

}  // namespace

TensorInfo type_of(const Tensor& tensor) {
  std::vector<Extent> shape(tensor.rank());
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis].size = tensor.shape()[axis];
  return {to_element_type(tensor.dtype()), std::move(shape)};
}

OrtTypeInfo type_of(const Port& port) {
  OrtTypeInfo type{TensorInfo{to_element_type(port.dtype), port.key_dtype ? std::nullopt : port.shape}};
  if (port.key_dtype) type = {OrtMapTypeInfo{to_element_type(*port.key_dtype), std::make_shared<OrtTypeInfo>(type)}};
  if (port.is_sequence) type = {OrtSequenceTypeInfo{std::make_shared<OrtTypeInfo>(type)}};
  if (port.is_optional) type = {OrtOptionalTypeInfo{std::make_shared<OrtTypeInfo>(type)}};
  return type;
}

void add_type_entries(OrtApi& api) {
  using Type = const OrtTypeInfo&;
  add_tensor_type_entries(api);
  PLIANT_ENTRY(GetOnnxTypeFromTypeInfo) = [](Type type) {
    constexpr ONNXType kKinds[] = {ONNX_TYPE_TENSOR, ONNX_TYPE_SEQUENCE, ONNX_TYPE_MAP, ONNX_TYPE_OPTIONAL};
    return kKinds[type.kind.index()];
  };
  // A cast gives null for another kind, and otherwise a part of the type, which is not released on its own.
  PLIANT_ENTRY(CastTypeInfoToTensorInfo) = [](Type type) { return std::get_if<TensorInfo>(&type.kind); };
  PLIANT_ENTRY(CastTypeInfoToSequenceTypeInfo) = [](Type type) { return std::get_if<OrtSequenceTypeInfo>(&type.kind); };
  PLIANT_ENTRY(CastTypeInfoToMapTypeInfo) = [](Type type) { return std::get_if<OrtMapTypeInfo>(&type.kind); };
  PLIANT_ENTRY(CastTypeInfoToOptionalTypeInfo) = [](Type type) { return std::get_if<OrtOptionalTypeInfo>(&type.kind); };
  PLIANT_ENTRY(GetSequenceElementType) = [](const OrtSequenceTypeInfo& type) { return new OrtTypeInfo(*type.item); };
  PLIANT_ENTRY(GetMapKeyType) = [](const OrtMapTypeInfo& type) { return type.key; };
  PLIANT_ENTRY(GetMapValueType) = [](const OrtMapTypeInfo& type) { return new OrtTypeInfo(*type.value); };
  PLIANT_ENTRY(GetOptionalContainedTypeInfo) = [](const OrtOptionalTypeInfo& type) {
    return new OrtTypeInfo(*type.content);
  };
  api.ReleaseTypeInfo = release;
}

}  // namespace pliant::ort
