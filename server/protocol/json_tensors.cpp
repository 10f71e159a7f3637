#include "server/protocol/json_tensors.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "server/core/json_text.h"
#include "server/protocol/datatypes.h"
#include "server/protocol/json_document.h"
#include "vm/core/element_type.h"
#include "vm/core/error.h"

namespace pliant::server {
namespace {

constexpr double kLargestExactInteger = 0x1p53;

// Calls `work` with a value of the C++ type for `dtype`.
template <typename Work>
void with_json_type(DType dtype, Work work) {
  if (is_narrow(dtype)) throw Error(ErrorCode::input, "{} has no form in JSON: use binary data", datatype_of(dtype));
  if (dtype == DType::string) return work(std::string());
  with_type(dtype, work);
}

template <typename T>
std::optional<T> element_from(const Json& value) {
  if constexpr (std::same_as<T, bool>) {
    if (value.is_boolean()) return value.get<bool>();
  } else if constexpr (std::same_as<T, std::string>) {
    if (value.is_string()) return value.get<std::string>();
  } else if constexpr (std::floating_point<T>) {
    if (value.is_number() && std::isfinite(value.get<T>())) return value.get<T>();
  } else {
    const auto narrowed = [](auto wide) { return std::in_range<T>(wide) ? std::optional<T>(wide) : std::nullopt; };
    if (value.is_number_unsigned()) return narrowed(value.get<uint64_t>());
    if (value.is_number_integer()) return narrowed(value.get<int64_t>());
    // Some languages write every number as a float.
    if (const double real = value.is_number() ? value.get<double>() : NAN;
        std::abs(real) < kLargestExactInteger && real == std::trunc(real))
      return narrowed(static_cast<int64_t>(real));
  }
  return std::nullopt;
}

// Gives whether JSON can hold it.
template <typename T>
bool append_element(const T& element, std::string& text) {
  if constexpr (std::same_as<T, bool>) {
    text += element ? "true" : "false";
  } else if constexpr (std::same_as<T, std::string>) {
    const std::optional<std::string> quoted = exact_json_string(element);
    if (!quoted) return false;
    text += *quoted;
  } else {
    if (!std::isfinite(element)) return false;
    char digits[32];
    text.append(digits, std::to_chars(std::begin(digits), std::end(digits), element).ptr);
    if (std::floating_point<T> && element == 0) text += ".0";  // As an integer, -0 would lose its sign.
  }
  return true;
}

}  // namespace

Tensor tensor_from_json(DType dtype, std::span<const int64_t> shape, const FlatData& data) {
  const int64_t count = count_elements(shape);
  if (std::ssize(data.elements) != count)
    throw Error(ErrorCode::input, "the shape {} has {} elements, but \"data\" has {}", shape, count,
                data.elements.size());
  if (count > 0 && data.nesting.size() > 1 && !std::ranges::equal(data.nesting, shape))
    throw Error(ErrorCode::input, "the shape is {}, but \"data\" is nested as {}", shape, data.nesting);
  Tensor tensor = Tensor::allocate(dtype, shape);
  with_json_type(dtype, [&]<typename T>(const T&) {
    for (int64_t i = 0; const Json& value : data.elements) {
      std::optional<T> element = element_from<T>(value);
      if (!element)
        throw Error(ErrorCode::input, "element {}: expected {}, found {}", i, datatype_of(dtype), describe_json(value));
      tensor.elements<T>()[i++] = std::move(*element);
    }
  });
  return tensor;
}

void tensor_to_json(const Tensor& tensor, std::string& text) {
  text += '[';
  with_json_type(tensor.dtype(), [&]<typename T>(const T&) {
    for (int64_t i = 0; i < tensor.size(); ++i) {
      if (i > 0) text += ',';
      if (!append_element(tensor.elements<T>()[i], text))
        throw Error(ErrorCode::input, "element {} is {}, which JSON cannot hold: ask for binary data", i,
                    std::floating_point<T> ? "infinite or NaN" : "not UTF-8");
    }
  });
  text += ']';
}

}  // namespace pliant::server
