#pragma once

#include <onnxruntime_c_api.h>

#include "vm/program/signature.h"

struct OrtTensorTypeAndShapeInfo {
  ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  std::optional<std::vector<pliant::Extent>> shape;
};

struct OrtSequenceTypeInfo {
  std::shared_ptr<const OrtTypeInfo> item;
};

struct OrtMapTypeInfo {
  ONNXTensorElementDataType key;
  std::shared_ptr<const OrtTypeInfo> value;
};

struct OrtOptionalTypeInfo {
  std::shared_ptr<const OrtTypeInfo> content;
};

struct OrtTypeInfo {
  std::variant<OrtTensorTypeAndShapeInfo, OrtSequenceTypeInfo, OrtMapTypeInfo, OrtOptionalTypeInfo> kind;
};

namespace pliant::ort {

// Pliant numbers its element types as ONNX does.
inline ONNXTensorElementDataType to_element_type(DType dtype) { return static_cast<ONNXTensorElementDataType>(dtype); }

OrtTensorTypeAndShapeInfo type_of(const Tensor& tensor);
OrtTypeInfo type_of(const Port& port);

void add_type_entries(OrtApi& api);

}  // namespace pliant::ort
