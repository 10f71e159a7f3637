// Halves are storage: each that an operator computes has an f32 twin, which is what other operators read.
#include <algorithm>
#include <utility>

#include "compiler/ir/builder.h"

namespace pliant {

// Passes replace values, and would leave the twins stale.
Builder::~Builder() {
  for (ValueData* half : halves_) half->unrounded = nullptr;
}

void Builder::set_unrounded(Value half, Value wide) { halves_.emplace_back(&half.data())->unrounded = &wide.data(); }

Value Builder::stored_as(Value x, DType dtype) {
  if (x.dtype() == dtype) return x;
  const auto rounded = [&](const Dims& index) { return cast(x[index], dtype); };
  if (x.dtype() != DType::f32 || !is_half(dtype)) return map(x.shape(), rounded);

  // It is neither folded nor shared with an equal node, which may be a rounding that the model asked for.
  const int64_t outer_index = std::exchange(next_index_, 0);
  Node node{.op = Op::map, .body = {rounded(new_indices(x.shape()))}};
  next_index_ = outer_index;
  refresh_operands(node);
  const Value half = module_.add_result(append(std::move(node)), Type::tensor(dtype, x.shape()));
  set_unrounded(half, x);
  return half;
}

// Parts without a twin are read back from the result, so that a cache is still only appended to.
void Builder::join_unrounded(Value joined, const Values& parts, int64_t axis) {
  if (joined.unrounded() || std::ranges::none_of(parts, [](Value part) { return bool(part.unrounded()); })) return;
  Values twins;
  Dim start = 0;
  for (const Value part : parts) {
    const auto stored = [&](Dims index) {
      index[axis] = index[axis] + start;
      return widened(joined[index]);
    };
    twins.push_back(part.unrounded() ? part.unrounded() : map(part.shape(), stored));
    start = start + part.dim(axis);
  }
  set_unrounded(joined, add_concat(twins, axis, joined.shape()));
}

}  // namespace pliant
