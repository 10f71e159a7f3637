// Halves are storage: each that an operator computes has an f32 twin, which is what other operators read.
#include <algorithm>
#include <utility>

#include "compiler/builder/builder.h"

namespace pliant {
namespace {

constexpr int64_t kMostTwinsPicked = 4;

}  // namespace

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

// The twin of a value that got its own symbols for sizes, in the shape of that value.
void Builder::set_unrounded_like(Value half, Value wide) {
  const auto same = [&](const Dims& index) { return wide[index]; };
  set_unrounded(half, half.type().is_ranked() ? map(half.shape(), same) : wide);
}

// Parts without a twin are read back from the result, so that it can still be appended to in place.
void Builder::join_unrounded(Value joined, const Values& parts, int64_t axis) {
  const int64_t twin_count = std::ranges::count_if(parts, [](Value part) { return bool(part.unrounded()); });
  // What is appended to a cache is stored, and later steps read it rounded. This step then reads only the cache too.
  const bool extends_cache =
      !parts[0].node() && !parts[0].unrounded() && !parts[0].dim(axis).is_constant() && parts[0].rank() > 2;
  if (joined.unrounded() || twin_count == 0 || extends_cache) return;
  Dims starts{0};
  for (const Value part : parts) starts.push_back(starts.back() + part.dim(axis));

  if (twin_count < std::ssize(parts) && twin_count <= kMostTwinsPicked) {
    // Unlike a concatenation, a map is computed only for the elements that are read.
    const auto picked = [&](const Dims& index) {
      Expr element = widened(joined[index]);
      for (size_t i = 0; i < parts.size(); ++i) {
        if (!parts[i].unrounded()) continue;
        Exprs own(index.begin(), index.end());
        own[axis] = index[axis] - starts[i];
        const Expr is_inside = (own[axis] >= 0) & (own[axis] < parts[i].dim(axis));
        element = select(is_inside, load_if(is_inside, parts[i].unrounded(), own), element);
      }
      return element;
    };
    return set_unrounded(joined, map(joined.shape(), picked));
  }
  Values twins;
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto stored = [&](Dims index) {
      index[axis] = index[axis] + starts[i];
      return widened(joined[index]);
    };
    twins.push_back(parts[i].unrounded() ? parts[i].unrounded() : map(parts[i].shape(), stored));
  }
  set_unrounded(joined, add_concat(twins, axis, joined.shape()));
}

}  // namespace pliant
