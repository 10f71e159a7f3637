#include "frontends/onnx/tensor_reader.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "frontends/onnx/ports.h"
#include "vm/core/error.h"

namespace pliant::onnx_import {
namespace {

using Shape = std::span<const int64_t>;

constexpr int64_t kMaxSparseBytes = int64_t{1} << 31;  // As much as the file could hold densely.

// ONNX packs elements of under 8 bits, the first in the lowest bits.
int64_t packed_size(DType dtype, Shape shape) { return (count_elements(shape) * info(dtype).bits + 7) / 8; }

void expect_size(DType dtype, Shape shape, int64_t expected, int64_t found, std::string_view unit) {
  if (found != expected)
    throw Error(ErrorCode::model, "expected {} {} for {}{}, found {}", expected, unit, dtype, shape, found);
}

Tensor from_bytes(DType dtype, Shape shape, std::string_view bytes) {
  if (dtype == DType::string) throw Error(ErrorCode::model, "strings cannot be stored as raw bytes");
  expect_size(dtype, shape, packed_size(dtype, shape), std::ssize(bytes), "bytes");
  Tensor tensor = Tensor::allocate(dtype, shape);
  const int bits = info(dtype).bits;
  auto* elements = static_cast<uint8_t*>(tensor.data());
  if (dtype == DType::boolean) {
    std::ranges::transform(bytes, elements, [](char byte) { return byte != 0; });
  } else if (bits >= 8) {
    std::ranges::copy(bytes, elements);
  } else {
    for (int64_t i = 0; i < tensor.size(); ++i)
      elements[i] = (static_cast<uint8_t>(bytes[i * bits / 8]) >> (i * bits % 8)) & ((1 << bits) - 1);
  }
  return tensor;
}

// Each number holds the bits of one element, or one byte of packed ones, in its low bytes.
template <typename Numbers>
Tensor from_numbers(DType dtype, Shape shape, const Numbers& numbers) {
  const int64_t width = size_of(dtype);
  expect_size(dtype, shape, packed_size(dtype, shape) / width, numbers.size(), "numbers");
  std::string bytes(numbers.size() * width, 0);
  for (int i = 0; i < numbers.size(); ++i) std::memcpy(&bytes[i * width], &numbers[i], width);
  return from_bytes(dtype, shape, bytes);
}

Tensor from_fields(DType dtype, Shape shape, const onnx::TensorProto& proto) {
  switch (dtype) {
    case DType::f32: return from_numbers(dtype, shape, proto.float_data());
    case DType::f64: return from_numbers(dtype, shape, proto.double_data());
    case DType::i64: return from_numbers(dtype, shape, proto.int64_data());
    case DType::u32:
    case DType::u64: return from_numbers(dtype, shape, proto.uint64_data());
    case DType::string: {
      expect_size(dtype, shape, count_elements(shape), proto.string_data_size(), "strings");
      Tensor tensor = Tensor::allocate(dtype, shape);
      std::ranges::copy(proto.string_data(), tensor.elements<std::string>().begin());
      return tensor;
    }
    default: return from_numbers(dtype, shape, proto.int32_data());
  }
}

size_t parse_count(const onnx::StringStringEntryProto& entry) {
  size_t count = 0;
  const std::string& text = entry.value();
  if (const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
      error != std::errc() || end != text.data() + text.size())
    throw Error(ErrorCode::model, "expected a number as the external data's {}, found {:?}", entry.key(), text);
  return count;
}

SharedBytes read_range(const Blob& file, const std::string& location, size_t offset, size_t length) {
  const bool is_within = offset <= file.size() && length <= file.size() - offset;
  try {
    if (!is_within || length > 0) refuse_placeholder(file.start());
    if (!is_within)
      throw Error(ErrorCode::file, "it is cut short: expected {} bytes at offset {}, but it has {} in all", length,
                  offset, file.size());
  } catch (const Error& error) {
    throw error.within(fmt::format("external data {:?}", location));
  }
  return file.read(offset, length);
}

}  // namespace

SharedBytes TensorReader::external_bytes(const onnx::TensorProto& proto, int64_t expected) {
  std::string location;
  size_t offset = 0, length = 0;
  for (const auto& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = parse_count(entry);
    if (entry.key() == "length") length = parse_count(entry);
  }
  // A length of 0 is no length, in onnx's own loader and in ONNX Runtime.
  return read_range(external_data_(location), location, offset, length == 0 ? expected : length);
}

Tensor TensorReader::decode(const onnx::TensorProto& proto) {
  const DType dtype = element_type(proto.data_type());
  const Shape shape(proto.dims().data(), proto.dims_size());
  if (proto.data_location() != onnx::TensorProto::EXTERNAL)
    return proto.has_raw_data() ? from_bytes(dtype, shape, proto.raw_data()) : from_fields(dtype, shape, proto);
  return from_bytes(dtype, shape, external_bytes(proto, packed_size(dtype, shape)).view);
}

Tensor TensorReader::read(const onnx::TensorProto& proto) {
  if (const auto found = done_.find(&proto); found != done_.end()) return found->second;
  try {
    return done_[&proto] = decode(proto);
  } catch (const Error& error) {
    throw error.within(fmt::format("tensor {:?}", proto.name()));
  }
}

Tensor TensorReader::read(const onnx::SparseTensorProto& proto) {
  const Tensor values = read(proto.values()), indices = read(proto.indices());
  const Shape shape(proto.dims().data(), proto.dims_size());
  if (count_elements(shape) * size_of(values.dtype()) > kMaxSparseBytes)
    throw Error(ErrorCode::limit, "the sparse tensor {:?} of shape {} is, as a dense one, past the limit of {} bytes",
                proto.values().name(), shape, kMaxSparseBytes);
  Tensor dense = Tensor::allocate(values.dtype(), shape);
  // A position is one number, or one for each axis.
  const std::vector<int64_t> extents =
      indices.rank() == 1 ? std::vector{dense.size()} : std::vector(shape.begin(), shape.end());
  if (indices.dtype() != DType::i64 || indices.size() != values.size() * std::ssize(extents))
    throw Error(ErrorCode::model, "the sparse values {} do not fit the indices {}", describe(values),
                describe(indices));

  const bool is_text = values.dtype() == DType::string;
  const int64_t width = size_of(values.dtype());
  if (!is_text) std::memset(dense.data(), 0, dense.byte_size());
  const int64_t* index = indices.elements<int64_t>().data();
  for (int64_t i = 0; i < values.size(); ++i) {
    int64_t position = 0;
    for (const int64_t extent : extents) {
      if (*index < 0 || *index >= extent)
        throw Error(ErrorCode::model, "the sparse index {} is out of range for the shape {}", *index, shape);
      position = position * extent + *index++;
    }
    if (is_text)
      dense.elements<std::string>()[position] = values.elements<std::string>()[i];
    else
      std::memcpy(static_cast<char*>(dense.data()) + position * width, static_cast<char*>(values.data()) + i * width,
                  width);
  }
  return dense;
}

void TensorReader::take_initializers(onnx::GraphProto& graph) {
  for (onnx::TensorProto& initializer : *graph.mutable_initializer()) {
    read(initializer);
    std::string().swap(*initializer.mutable_raw_data());
  }
}

}  // namespace pliant::onnx_import
