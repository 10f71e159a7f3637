#include "frontends/torch/files/stored_tensor.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace pliant::torch_import {

Value to_constant(Builder& b, const StoredTensor& stored) {
  if (stored.type.is_complex) {
    StoredTensor pairs{stored.storage, {stored.type.dtype}, stored.sizes, {}, saturating::mul(stored.offset, 2)};
    for (const int64_t stride : stored.strides) pairs.strides.push_back(saturating::mul(stride, 2));
    pairs.sizes.push_back(2);
    pairs.strides.push_back(1);
    return to_constant(b, pairs);
  }
  const auto& [storage, type, sizes, strides, offset] = stored;
  const DType dtype = type.dtype;
  if (count_elements(sizes) == 0) return b.constant(Tensor::allocate(dtype, sizes));

  const int64_t available = std::ssize(*storage) / size_of(dtype);
  int64_t last = offset, dense_stride = 1;
  bool fits = strides.size() == sizes.size() && offset >= 0, is_dense = true;
  for (size_t axis = sizes.size(); fits && axis > 0; dense_stride *= sizes[--axis]) {
    fits = strides[axis - 1] >= 0;
    last = saturating::add(last, saturating::mul(sizes[axis - 1] - 1, strides[axis - 1]));
    is_dense &= sizes[axis - 1] == 1 || strides[axis - 1] == dense_stride;
  }
  if (!fits || last >= available)
    throw Error(ErrorCode::file,
                "a tensor with the sizes {}, the strides {} and the offset {} does not fit its {} elements", sizes,
                strides, offset, available);

  const char* first = storage->data() + offset * size_of(dtype);
  const Tensor span = Tensor::borrow(dtype, std::array{last - offset + 1}, first, storage);
  if (dtype == DType::boolean && std::ranges::any_of(span.elements<uint8_t>(), [](uint8_t byte) { return byte > 1; }))
    throw Error(ErrorCode::file, "a bool tensor holds bytes other than 0 and 1");
  if (is_dense) return b.constant(span.reshaped(sizes));
  const Value flat = b.constant(span);
  return b.map({sizes.begin(), sizes.end()}, [&](const Dims& index) {
    Dim position = 0;
    for (size_t axis = 0; axis < index.size(); ++axis) position = position + index[axis] * stored.strides[axis];
    return flat[{position}];
  });
}

}  // namespace pliant::torch_import
