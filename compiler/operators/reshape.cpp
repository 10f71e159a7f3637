#include "compiler/operators/reshape.h"

#include <algorithm>
#include <utility>

#include "compiler/builder/nonempty.h"
#include "compiler/operators/basic.h"
#include "compiler/operators/operands.h"

namespace pliant {
namespace {

constexpr int64_t kLargestBlock = 1 << 24;

// Whether `size` is 0 whenever `requested` is.
bool vanishes_with(const Dim& size, const Dim& requested) {
  if (divide_exactly(size, requested)) return true;
  return requested.constant_term() == 0 && requested.terms().size() == 1 &&
         std::ranges::all_of(requested.terms()[0].factors,
                             [&](const Atom* factor) { return divide_exactly(size, factor->self).has_value(); });
}

Dims with_zeros_copied(Builder& b, Value x, Dims sizes) {
  const bool infers = std::ranges::any_of(sizes, [](const Dim& size) { return size.range().low < 0; });
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    Dim& size = sizes[axis];
    const Dim is_zero = given_nonempty(b, equal(size, 0));
    if (is_zero == 0) continue;
    if (axis >= x.rank()) {
      // An empty input's own size, passed on, is no request to copy an axis that the input lacks.
      if (size.is_constant() || !divide_exactly(product(x.shape()), size))
        b.require(negate(is_zero), "size {} of the shape is 0, but the input has only {} axes to copy from",
                  {axis, x.rank()});
    } else if (vanishes_with(x.dim(axis), size)) {
      continue;
    } else if (!size.is_constant() && !infers && divide_exactly(product(x.shape()), size)) {
      // The input is empty if this size is 0, so copying a size that is not 0 cannot fit unless the result is empty
      // twice over. A check in place of that case keeps the formulas of every later size clean.
      b.require(either(negate(is_zero), equal(x.dim(axis), 0)),
                "size {} of the shape is 0, which stands for the input's size {}, but the input is empty",
                {axis, x.dim(axis)});
    } else {
      size = select(is_zero, x.dim(axis), size);
    }
  }
  return sizes;
}

// What a size of -1 stands for. An axis that a 0 copies is left out, since it may be empty.
Dim inferred_size(Dims shape, Dims sizes, const Dims& requested, ZeroSize zero) {
  for (size_t axis = 0; zero == ZeroSize::copies_input && axis < std::min(shape.size(), sizes.size()); ++axis) {
    if (sizes[axis] == requested[axis]) continue;
    const Dim is_copied = equal(requested[axis], 0);
    shape[axis] = select(is_copied, 1, shape[axis]);
    sizes[axis] = select(is_copied, 1, sizes[axis]);
  }
  return floor_div(product(shape), product(sizes));
}

// `x` without the `count` axes for which `dropped` holds.
Value without_axes(Builder& b, Value x, const Dims& dropped, int64_t count) {
  Dims places;
  Dim kept = 0;
  for (const Dim& is_dropped : dropped) {
    places.push_back(select(is_dropped, -1, kept));
    kept = kept + negate(is_dropped);
  }
  return b.reshape(x, spread_over_axes(places, x.shape(), Dims(x.rank() - count, 1)));
}

Dims marked(const Dims& axes, int64_t rank) { return spread_over_axes(axes, Dims(axes.size(), 1), Dims(rank, 0)); }

bool has_sizes_of_parameters(const Builder& b, const Dims& shape) {
  return std::ranges::all_of(shape, [&](const Dim& size) {
    return std::ranges::none_of(size.leaves(), [&](const Atom* leaf) { return b.module().definer(leaf).node(); });
  });
}

void expect_blocks(Value x, int64_t block) {
  expect_rank(x, 4, "the input");
  if (block < 1 || block > kLargestBlock)
    throw Error(ErrorCode::model, "expected a block size from 1 to {}, found {}", kLargestBlock, block);
}

Dim divided(Builder& b, const Dim& size, int64_t divisor) {
  b.require(equal(mod(size, divisor), 0), "expected a size that {} divides, found {}", {divisor, size});
  return floor_div(size, divisor);
}

}  // namespace

Value reshape(Builder& b, Value x, const Dims& requested, ZeroSize zero) {
  Dims sizes = zero == ZeroSize::copies_input ? with_zeros_copied(b, x, requested) : requested;
  Dims inferred;
  Dim inferred_count = 0;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const bool is_input_size = std::ranges::find(x.shape(), requested[axis]) != x.shape().end();
    inferred.push_back(is_input_size ? 0 : given_nonempty(b, equal(requested[axis], -1)));
    inferred_count = inferred_count + inferred[axis];
    sizes[axis] = select(inferred[axis], 1, sizes[axis]);
    if (!is_input_size) require_sizes(b, {sizes[axis]}, "the shape");
  }
  b.require(less_equal(inferred_count, 1), "expected at most one size of -1, found {}", {inferred_count});
  if (zero == ZeroSize::is_zero && inferred_count == 1 && product(sizes) == 0)
    throw Error(ErrorCode::model, "a size of -1 cannot be inferred beside a size of 0");
  const Dim rest = inferred_size(x.shape(), sizes, requested, zero);
  for (size_t axis = 0; axis < sizes.size(); ++axis) sizes[axis] = select(inferred[axis], rest, sizes[axis]);
  return b.reshape(x, sizes);
}

Value flatten_at(Builder& b, Value x, int64_t axis) {
  if (axis != x.rank()) axis = normalize_axis(axis, x.rank());
  return b.reshape(x, {product(part_of(x.shape(), 0, axis)), product(part_of(x.shape(), axis, x.rank()))});
}

Value squeeze(Builder& b, Value x, const Dims& axes) {
  const Dims dropped = marked(checked_axes(b, axes, x.rank()), x.rank());
  for (int64_t axis = 0; axis < x.rank(); ++axis)
    b.require(either(negate(dropped[axis]), equal(x.dim(axis), 1)), "expected axis {} to have size 1, found {}",
              {axis, x.dim(axis)});
  if (!fixed_shape(dropped)) return without_axes(b, x, dropped, std::ssize(axes));
  for (int64_t axis = x.rank(); axis-- > 0;)
    if (dropped[axis] == 1) x = pick(b, x, axis, 0);
  return x;
}

Value squeeze_all(Builder& b, Value x) {
  Dims dropped;
  Dim count = 0;
  for (const Dim& size : x.shape()) count = count + dropped.emplace_back(b.decide(equal(size, 1)));
  const std::function<Values(int64_t)> at_least = [&](int64_t least) {
    const auto exactly = [&] { return Values{without_axes(b, x, dropped, least)}; };
    if (least == count.range().high) return exactly();
    return b.branch(equal(count, least), exactly, [&] { return at_least(least + 1); });
  };
  return at_least(count.range().low)[0];
}

Value unsqueeze_axes(Builder& b, Value x, const Dims& axes) {
  const int64_t rank = x.rank() + std::ssize(axes);
  if (std::cmp_greater(rank, kMaxRank))
    throw Error(ErrorCode::limit, "rank {} is past the limit of {}", rank, kMaxRank);
  Dims shape;
  Dim used = 0;
  for (const Dim& is_new : marked(checked_axes(b, axes, rank), rank)) {
    Dim size = 1;
    for (int64_t axis = 0; axis < x.rank(); ++axis) size = select(equal(used, axis), x.dim(axis), size);
    shape.push_back(select(is_new, 1, size));
    used = used + negate(is_new);
  }
  return b.reshape(x, shape);
}

Value expand(Builder& b, Value x, const Dims& shape) {
  require_sizes(b, shape, "the shape");
  const Dims full = broadcast_shapes(b, x.shape(), shape);
  return b.map(full, [&](const Dims& index) { return broadcast_element(x, full, index); });
}

Value tile(Builder& b, Value x, const Dims& repeats) {
  expect_count(repeats, x.rank(), "the repeats");
  require_sizes(b, repeats, "the repeats");
  // The repeats get axes of their own, which spares every element a division. Past the limit on the rank, the axes
  // that are left take another round.
  Dims apart, shape, later(repeats.size(), 1);
  std::vector<size_t> own_axes;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const bool has_room = apart.size() + (x.rank() - axis) < kMaxRank || std::ssize(apart) == axis;
    if (!has_room) later[axis] = repeats[axis];
    if (has_room && repeats[axis] != 1) apart.push_back(repeats[axis]);
    own_axes.push_back(apart.size());
    apart.push_back(x.dim(axis));
    shape.push_back(has_room ? x.dim(axis) * repeats[axis] : x.dim(axis));
  }
  const Value repeated = b.map(apart, [&](const Dims& index) {
    Dims source;
    for (const size_t axis : own_axes) source.push_back(index[axis]);
    return x[source];
  });
  const Value tiled = b.reshape(repeated, shape);
  return later == Dims(later.size(), 1) ? tiled : tile(b, tiled, later);
}

Value concat_past_empty_parts(Builder& b, Values parts, int64_t axis) {
  axis = normalize_axis(axis, parts[0].rank());
  const auto is_empty = [&](Value part) { return b.decide(equal(part.dim(axis), 0)); };
  const auto cross_section = [&](Value part) { return removed(part.shape(), axis); };
  const auto sets_sizes = [&](Value part) {
    return is_empty(part) == 0 || (is_empty(part) != 1 && has_sizes_of_parameters(b, cross_section(part)));
  };
  // The result has the sizes of the first part that is not empty.
  auto leading = std::ranges::find_if(parts.begin(), parts.end() - 1, sets_sizes);
  Dims sizes = cross_section(*leading);
  while (leading != parts.begin()) {
    const Dims own = cross_section(*--leading);
    for (size_t i = 0; i < sizes.size(); ++i) sizes[i] = b.shortened(select(is_empty(*leading), sizes[i], own[i]));
  }

  for (Value& part : parts) {
    const Dims shape = inserted(sizes, axis, part.dim(axis));
    if (is_empty(part) == 0 || part.shape() == shape) continue;
    for (int64_t other = 0; other < part.rank(); ++other)
      b.require(either(is_empty(part), equal(shape[other], part.dim(other))),
                "the tensors to join must agree on axis {}, but have sizes {} and {}",
                {other, shape[other], part.dim(other)});
    part = b.map(shape, [&](const Dims& index) { return part[index]; });
  }
  return b.concat(parts, axis);
}

Value depth_to_space(Builder& b, Value x, int64_t block, BlockOrder order) {
  expect_blocks(x, block);
  const Dim batch = x.dim(0), channels = divided(b, x.dim(1), block * block), height = x.dim(2), width = x.dim(3);
  const Value blocks = b.map({batch, channels, height, block, width, block}, [&](const Dims& i) {
    const Dim place = i[3] * block + i[5];
    return x[{i[0], order == BlockOrder::block_first ? place * channels + i[1] : i[1] * block * block + place, i[2],
              i[4]}];
  });
  return b.reshape(blocks, {batch, channels, height * block, width * block});
}

Value space_to_depth(Builder& b, Value x, int64_t block, BlockOrder order) {
  expect_blocks(x, block);
  const Dim batch = x.dim(0), channels = x.dim(1);
  const Dim height = divided(b, x.dim(2), block), width = divided(b, x.dim(3), block);
  const Value blocks = b.map({batch, channels, block, block, height, width},
                             [&](const Dims& i) { return x[{i[0], i[1], i[4] * block + i[2], i[5] * block + i[3]}]; });
  return b.reshape(order == BlockOrder::block_first ? move_axis(b, blocks, 1, 3) : blocks,
                   {batch, channels * block * block, height, width});
}

}  // namespace pliant
