#include "server/models/port_form.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "vm/core/error.h"

namespace pliant::server {
namespace {

// The sizes that vary keep their order.
Tensor converted(const Tensor& tensor, const std::vector<int64_t>& from, const std::vector<int64_t>& to) {
  if (!std::ranges::equal(from, tensor.shape(),
                          [](int64_t wanted, int64_t size) { return wanted < 0 || wanted == size; }))
    throw Error(ErrorCode::input, "expected the shape {} of config.pbtxt, found {}", from, tensor.shape());
  if (from == to) return tensor;
  std::vector<int64_t> shape = to;
  auto next = shape.begin();
  for (size_t axis = 0; axis < from.size(); ++axis)
    if (from[axis] < 0) *(next = std::find(next, shape.end(), -1)) = tensor.shape()[axis];
  return tensor.reshaped(shape);
}

int64_t fixed_elements(std::vector<int64_t> shape) {
  std::erase(shape, -1);
  return count_elements(shape);
}

}  // namespace

void PortForm::check(const Port& port) const {
  if (fixed_elements(outer) != fixed_elements(inner) || std::ranges::count(outer, -1) != std::ranges::count(inner, -1))
    throw Error(ErrorCode::model, "reshape: expected as many elements as {} has, found {}", outer, inner);
  const auto agree = [](int64_t a, int64_t b) { return a < 0 || b < 0 || a == b; };
  if (port.shape && !std::ranges::equal(inner, sizes_of(port), agree))
    throw Error(ErrorCode::model, "the model has {}, but max_batch_size and dims give {}", describe_type(port), inner);
}

Tensor PortForm::inwards(const Tensor& tensor) const { return converted(tensor, outer, inner); }
Tensor PortForm::outwards(const Tensor& tensor) const { return converted(tensor, inner, outer); }

std::vector<int64_t> sizes_of(const Port& port) {
  std::vector<int64_t> sizes;
  for (const Extent& extent : port.shape.value_or(std::vector<Extent>(1))) sizes.push_back(extent.size);
  return sizes;
}

}  // namespace pliant::server
