#include "tools/compare.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "session/elements.h"

namespace pliant::tools {
namespace {

bool is_close(double actual, double expected, const Tolerance& tolerance) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(expected)) return actual == expected;
  return std::abs(actual - expected) <= tolerance.absolute + tolerance.relative * std::abs(expected);
}

bool agree_at(const Tensor& actual, const Tensor& expected, int64_t index, const Tolerance& tolerance) {
  const DType dtype = expected.dtype();
  if (is_float(dtype)) return is_close(number_at(actual, index), number_at(expected, index), tolerance);
  if (dtype == DType::string) return actual.elements<std::string>()[index] == expected.elements<std::string>()[index];
  const auto element = [&](const Tensor& tensor) {
    return static_cast<const char*>(tensor.data()) + index * size_of(dtype);
  };
  if (dtype == DType::boolean) return (*element(actual) != 0) == (*element(expected) != 0);
  return std::memcmp(element(actual), element(expected), size_of(dtype)) == 0;
}

std::vector<int64_t> position_of(int64_t index, std::span<const int64_t> shape) {
  std::vector<int64_t> position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) position[axis] = index % shape[axis];
  return position;
}

std::string unlike(const Datum& actual, const Datum& expected) {
  return fmt::format("expected {}, found {}", describe(expected), describe(actual));
}

std::optional<std::string> tensor_difference(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance) {
  if (actual.dtype() != expected.dtype() || !std::ranges::equal(actual.shape(), expected.shape()))
    return unlike(actual, expected);
  int64_t count = 0, first = 0;
  for (int64_t i = 0; i < expected.size(); ++i)
    if (!agree_at(actual, expected, i, tolerance) && count++ == 0) first = i;
  if (count == 0) return std::nullopt;
  return fmt::format("{} of {} elements differ; at {}, expected {}, found {}", count, expected.size(),
                     position_of(first, expected.shape()), text_at(expected, first), text_at(actual, first));
}

}  // namespace

std::optional<std::string> difference(const Datum& actual, const Datum& expected, const Tolerance& tolerance) {
  if (actual.index() != expected.index()) return unlike(actual, expected);
  if (std::holds_alternative<None>(expected)) return std::nullopt;
  if (const auto* tensor = std::get_if<Tensor>(&expected))
    return tensor_difference(std::get<Tensor>(actual), *tensor, tolerance);

  const std::vector<Tensor>& found = std::get<Sequence>(actual).items();
  const std::vector<Tensor>& wanted = std::get<Sequence>(expected).items();
  if (found.size() != wanted.size()) return unlike(actual, expected);
  for (size_t i = 0; i < wanted.size(); ++i)
    if (const auto cause = tensor_difference(found[i], wanted[i], tolerance))
      return fmt::format("item {}: {}", i, *cause);
  return std::nullopt;
}

}  // namespace pliant::tools
