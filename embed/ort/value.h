#pragma once

#include "embed/ort/memory.h"
#include "embed/ort/types.h"

namespace pliant::ort {

struct Map {
  Tensor keys, values;  // Both [entries], by ascending keys.
};

// The element types are those of the items, and are known even if there are none.
struct List {
  DType dtype;
  std::optional<DType> key_dtype;  // If the items are maps.
  std::shared_ptr<const std::vector<OrtValue>> items;
};

}  // namespace pliant::ort

// Copies share their elements. None is an empty optional, or an output that is bound and not yet computed.
struct OrtValue {
  std::variant<pliant::None, pliant::Tensor, pliant::ort::Map, pliant::ort::List> content;
  OrtMemoryInfo memory;
};

namespace pliant::ort {

// "f32[2, 3]", "a map", "a sequence" or "an empty value".
std::string describe_value(const OrtValue& value);
// Throws if it is something else.
const Tensor& tensor_in(const OrtValue& value);
// Throws for a type that Pliant lacks, or lays out otherwise than ONNX Runtime does.
DType to_dtype(ONNXTensorElementDataType type);

// Uninitialized elements (empty ones, for strings).
Tensor allocate_tensor(OrtAllocator& allocator, DType dtype, std::span<const int64_t> shape);
// The two have one type and one size.
void copy_elements(const Tensor& from, const Tensor& to);
Tensor copy_of(const Tensor& tensor, OrtAllocator& allocator = default_allocator());

void add_value_entries(OrtApi& api);

}  // namespace pliant::ort
