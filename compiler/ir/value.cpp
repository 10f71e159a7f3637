#include "compiler/ir/value.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "compiler/ir/ir.h"
#include "vm/core/error.h"

namespace pliant {

Type Type::tensor(DType dtype, Dims shape) {
  if (shape.size() > kMaxRank) throw Error(ErrorCode::limit, "rank {} is past the limit of {}", shape.size(), kMaxRank);
  std::vector<int64_t> fixed;
  for (const Dim& size : shape) {
    if (size.constant() < 0 && size.is_constant())
      throw Error(ErrorCode::model, "shape [{}] has a negative size", fmt::join(shape, ", "));
    fixed.push_back(size.constant().value_or(1));
  }
  count_elements(fixed);
  return {.dtype = dtype, .ranks = 1U << shape.size(), .shape = std::move(shape)};
}

Type Type::pattern() const {
  Type type = *this;
  for (Dim& size : type.shape) size = size.constant().value_or(kVaries);
  return type;
}

std::string format_as(const Type& type) {
  if (type.kind == Type::Kind::scalar) return "scalar";
  std::vector<std::string> sizes;
  for (const Dim& size : type.shape) sizes.push_back(size == kVaries ? "?" : to_string(size));
  if (!type.is_ranked()) sizes = {"..."};
  std::string text = fmt::format("{}[{}]", type.dtype, fmt::join(sizes, ", "));
  if (type.kind == Type::Kind::sequence) text = fmt::format("sequence<{}>", text);
  if (type.kind == Type::Kind::map) text = fmt::format("map<{}, {}>", type.key_dtype, text);
  return type.is_optional ? fmt::format("optional<{}>", text) : text;
}

Type join(const Type& a, const Type& b) {
  const bool are_other_maps = a.kind == Type::Kind::map && (a.key_dtype != b.key_dtype || a.ranks != b.ranks);
  if (a.kind != b.kind || a.dtype != b.dtype || are_other_maps)
    throw Error(ErrorCode::model, "expected one type, found {} and {}", a, b);
  Type type = a.ranks == 0 ? b : a;
  type.is_optional = a.is_optional || b.is_optional;
  type.ranks = a.ranks | b.ranks;
  if (!type.is_ranked()) type.shape.clear();
  if (type.is_ranked() && a.ranks == b.ranks)
    for (size_t axis = 0; axis < type.shape.size(); ++axis)
      if (a.shape[axis] != b.shape[axis]) type.shape[axis] = kVaries;
  return type.is_tensor() ? type : type.pattern();
}

ValueData& Value::data() const {
  if (!data_) throw Error(ErrorCode::model, "a required operand is missing");
  return *data_;
}

const Dims& Value::shape() const {
  if (!type().is_ranked_tensor()) throw Error(ErrorCode::model, "expected a tensor of known rank, found {}", type());
  return type().shape;
}

const Dim& Value::dim(int64_t axis) const {
  if (axis < -rank() || axis >= rank()) throw Error(ErrorCode::model, "axis {} is out of range for {}", axis, type());
  return shape()[axis < 0 ? axis + rank() : axis];
}

Region* Value::region() const { return node() ? node()->parent : data().region; }

}  // namespace pliant
