#include "server/protocol/binary_tensors.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <limits>

#include "server/protocol/datatypes.h"
#include "vm/core/error.h"

namespace pliant::server {
namespace {

using Length = uint32_t;

Tensor strings_from(std::span<const int64_t> shape, std::string_view rest) {
  const int64_t count = count_elements(shape);
  std::vector<std::string> texts;
  while (std::ssize(texts) < count) {
    Length length = 0;
    if (rest.size() >= sizeof(Length)) std::memcpy(&length, rest.data(), sizeof(Length));
    if (rest.size() < sizeof(Length) + length)
      throw Error(ErrorCode::input, "expected {} strings, but the binary data ends after {}", count, texts.size());
    texts.emplace_back(rest.substr(sizeof(Length), length));
    rest.remove_prefix(sizeof(Length) + length);
  }
  if (!rest.empty()) throw Error(ErrorCode::input, "expected {} strings, found {} bytes more", count, rest.size());
  return Tensor::of(DType::string, {shape.begin(), shape.end()}, std::move(texts));
}

}  // namespace

Tensor tensor_from_binary(DType dtype, std::span<const int64_t> shape, const SharedBytes& bytes) {
  if (dtype == DType::string) return strings_from(shape, bytes.view);
  const int64_t expected = count_elements(shape) * size_of(dtype);
  if (std::ssize(bytes.view) != expected)
    throw Error(ErrorCode::input, "{} {} takes {} bytes, but its binary data has {}", datatype_of(dtype), shape,
                expected, bytes.view.size());
  if (dtype == DType::boolean && !std::ranges::all_of(bytes.view, [](char byte) { return byte == 0 || byte == 1; }))
    throw Error(ErrorCode::input, "expected each BOOL to be the byte 0 or 1, found another");
  const void* data = std::to_address(bytes.view.begin());
  const Tensor tensor = Tensor::borrow(dtype, shape, data, bytes.owner);
  return reinterpret_cast<uintptr_t>(data) % size_of(dtype) == 0 ? tensor : tensor.clone();
}

SharedBytes tensor_to_binary(const Tensor& tensor) {
  if (tensor.dtype() != DType::string)
    return {{static_cast<const char*>(tensor.data()), static_cast<size_t>(tensor.byte_size())}, tensor.owner()};
  const auto bytes = std::make_shared<std::string>();
  for (const std::string& text : tensor.elements<std::string>()) {
    if (text.size() > std::numeric_limits<Length>::max())
      throw Error(ErrorCode::limit, "a string of {} bytes is too long for the protocol", text.size());
    const Length length = text.size();
    bytes->append(reinterpret_cast<const char*>(&length), sizeof(Length)).append(text);
  }
  return {*bytes, bytes};
}

}  // namespace pliant::server
