#include "compiler/operators/sampling.h"

#include "compiler/operators/basic.h"
#include "compiler/operators/operands.h"

namespace pliant {
namespace {

constexpr int64_t kMostTaps = 256;  // Elements that one point of a grid may blend.
constexpr int64_t kMostSamples = 1024;
constexpr int64_t kLargestOverhang = 64;  // How many times the size of the image a bin may be.

// One of the elements along an axis that a point blends.
struct Tap {
  Expr position;
  Expr weight;
  Expr counts;  // False where the element is one of the surrounding zeros.
};

Expr reflected(const Expr& at, const Expr& low, const Expr& high) {
  const Expr period = 2 * (high - low), distance = abs(at - low);
  const Expr phase = distance - floor(distance / period) * period;
  return round(low + min(phase, period - phase));
}

std::vector<Tap> grid_taps(const Expr& normalized, const Dim& size, const Filter& filter, Surround surround,
                           bool align_corners) {
  const Expr length = cast(size, normalized.type());
  const Expr at = align_corners ? (normalized + 1) / 2 * (length - 1) : ((normalized + 1) * length - 1) / 2;
  const Expr margin = constant(at.type(), align_corners ? 0 : 0.5);
  const auto tap = [&](const Expr& place, const Expr& weight) {
    return Tap{
        held_within(surround == Surround::reflection ? reflected(place, -margin, length - 1 + margin) : place, size),
        weight, surround == Surround::zeros ? (place >= 0) & (place < length) : constant(DType::boolean, 1)};
  };
  if (filter.kind == Interpolation::nearest) return {tap(round(at), 1)};
  std::vector<Tap> taps;
  for (int64_t k = 1 - filter.radius(); k <= filter.radius(); ++k)
    taps.push_back(tap(floor(at) + k, filter.weight(at - floor(at) - k)));
  return taps;
}

// Blends the elements whose index starts with `index`, over the axes that are left.
Expr blend(Value x, const std::vector<std::vector<Tap>>& taps, const Exprs& index) {
  if (std::ssize(index) == x.rank()) return x.at(index);
  const std::vector<Tap>& own = taps[index.size() - 2];
  std::optional<Expr> total;
  for (const Tap& tap : own) {
    Expr term = blend(x, taps, inserted(index, std::ssize(index), tap.position));
    if (own.size() > 1) term = cast(term, tap.weight.type()) * tap.weight;
    term = select(tap.counts, term, constant_bits(term.type(), 0));
    total = total ? *total + term : term;
  }
  return *total;
}

// The two ends of a box along one axis, in the image's coordinates.
struct Interval {
  Expr start;
  Expr end;
  int64_t bins;
  Dim size;  // Of the image.
};

// Stacks what `pool` makes of each box's image [C, H, W]. It is a loop because boxes differ in how much they read.
Value for_each_region(Builder& b, Value x, Value boxes, Value images, const RegionPooling& pooling,
                      const std::function<Value(Value image, const Interval& rows, const Interval& columns)>& pool) {
  expect_rank(x, 4, "the input");
  expect_rank(images, 1, "the batch indices");
  require_shape(b, boxes, {images.dim(0), 4}, "the regions");
  if (!is_float(x.dtype())) throw Error(ErrorCode::model, "expected floats, found {}", x.type());
  if (pooling.height < 1 || pooling.width < 1)
    throw Error(ErrorCode::model, "expected at least one bin, found {} by {}", pooling.height, pooling.width);
  require_between(b, images, 0, x.dim(0) - 1, "the batch indices");
  b.require(either(equal(images.dim(0), 0), less(0, min(x.dim(2), x.dim(3)))),
            "expected an image that is not empty, found one of {} by {}", {x.dim(2), x.dim(3)});
  return b.loop(images.dim(0), {}, [&](const Dim& region, const Values&) {
    const auto corner = [&](int64_t i) {
      return cast(boxes[{region, i}], interpolation_type(x.dtype())) * pooling.scale;
    };
    const Value pooled =
        pool(pick(b, x, 0, b.element(pick(b, images, 0, region))), {corner(1), corner(3), pooling.height, x.dim(2)},
             {corner(0), corner(2), pooling.width, x.dim(3)});
    return Builder::Iteration{.scans = {cast(b, pooled, x.dtype())}};
  })[0];
}

// Tables [sample, side, bin] for the two elements that each sample of each bin lies between.
struct Samples {
  Dim count;
  Value positions;
  Value weights;
};

Samples samples_along(Builder& b, const Interval& extent, const RegionSampling& sampling) {
  const DType real = extent.start.type();
  const double shift = sampling.shifts_half_pixel ? 0.5 : 0;
  const Expr start = extent.start - shift, length = (extent.end - shift) - start;
  const Expr bin = (sampling.shifts_half_pixel ? length : max(length, 1)) / extent.bins;
  Dim count = sampling.samples;
  if (sampling.samples == 0) {
    count = max(computed(b, cast(ceil(bin), DType::i64)), 0);
    b.require(less_equal(count, kLargestOverhang * extent.size),
              "expected a region near the size of the image, found bins of {} on an axis of size {}",
              {count, extent.size});
  }
  const auto at = [&](const Dims& i) {
    return start + cast(i[2], real) * bin + (cast(i[0], real) + 0.5) * bin / cast(count, real);
  };
  const auto held = [&](const Dims& i) { return clamp(at(i), 0, cast(extent.size - 1, real)); };
  const auto place = [&](const Dims& i) { return floor(held(i)) + cast(i[1], real); };
  const Dims table{count, 2, extent.bins};
  return {count, b.map(table, [&](const Dims& i) { return held_within(place(i), extent.size); }),
          b.map(table, [&](const Dims& i) {
            return select((at(i) < -1) | (at(i) > cast(extent.size, real)), 0, 1 - abs(place(i) - held(i)));
          })};
}

// The elements [begin[bin], end[bin]) of each bin, and a bound on how many those are.
struct Bins {
  Value begin;
  Value end;
  Dim longest;
};

Bins bins_along(Builder& b, const Interval& extent) {
  const DType real = extent.start.type();
  const auto rounded = [](const Expr& at) { return select(at < 0, ceil(at - 0.5), floor(at + 0.5)); };
  const Expr start = rounded(extent.start), bin = max(rounded(extent.end) - start + 1, 1) / extent.bins;
  const Dim limit = extent.size + 1;
  const Value begin =
      b.map({extent.bins}, [&](const Dims& i) { return held_within(start + floor(cast(i[0], real) * bin), limit); });
  const Value end =
      b.map({extent.bins}, [&](const Dims& i) { return held_within(start + ceil(cast(i[0] + 1, real) * bin), limit); });
  return {begin, end, max(computed(b, held_within(ceil(bin) + 2, limit)), 0)};
}

}  // namespace

Value grid_sample(Builder& b, Value x, Value grid, Interpolation kind, Surround surround, bool align_corners) {
  const int64_t rank = x.rank() - 2;
  if (rank < 1) throw Error(ErrorCode::model, "expected an input with at least 3 axes, found {}", x.type());
  expect_rank(grid, x.rank(), "the grid");
  const Dims points = part_of(grid.shape(), 1, rank + 1), shape = joined({x.dim(0), x.dim(1)}, points);
  require_shape(b, grid, joined(joined({x.dim(0)}, points), {rank}), "the grid");
  b.require(either(equal(product(shape), 0), less(0, product(x.shape()))), "cannot sample an empty image");
  const Filter filter{.kind = kind};
  const bool blends = kind != Interpolation::nearest;
  if (blends && product(Dims(rank, 2 * filter.radius())).constant_term() > kMostTaps)
    throw Error(ErrorCode::unsupported, "expected to blend at most {} elements for a point, found {} spatial axes",
                kMostTaps, rank);
  const DType real =
      grid.dtype() == DType::f64 || !blends ? interpolation_type(grid.dtype()) : interpolation_type(x.dtype());

  return b.map(shape, [&](const Dims& index) {
    std::vector<std::vector<Tap>> taps;
    taps.reserve(rank);
    for (int64_t axis = 0; axis < rank; ++axis)
      taps.push_back(grid_taps(cast(grid[joined(removed(index, 1), {rank - 1 - axis})], real), x.dim(2 + axis), filter,
                               surround, align_corners));
    const Expr value = blend(x, taps, {index[0], index[1]});
    return cast(value, x.dtype());
  });
}

Value affine_grid(Builder& b, Value theta, const Dims& shape, bool align_corners) {
  const int64_t rank = std::ssize(shape) - 2;
  if (rank < 1) throw Error(ErrorCode::model, "expected a size with at least 3 elements, found {}", shape.size());
  require_sizes(b, shape, "the size");
  require_shape(b, theta, {shape[0], rank, rank + 1}, "theta");
  const DType real = interpolation_type(theta.dtype());
  return b.map(joined(replaced(removed(shape, 1), 0, theta.dim(0)), {rank}), [&](const Dims& index) {
    const auto factor = [&](int64_t column) { return cast(theta[{index[0], index.back(), column}], real); };
    Expr total = factor(rank);
    for (int64_t axis = 0; axis < rank; ++axis) {
      const Dim &size = shape[2 + axis], span = align_corners ? max(size - 1, 1) : size;
      total = total + factor(rank - 1 - axis) * (cast(2 * index[1 + axis] + 1 - size, real) / cast(span, real));
    }
    return cast(total, theta.dtype());
  });
}

Value roi_align(Builder& b, Value x, Value boxes, Value images, const RegionPooling& pooling,
                const RegionSampling& sampling) {
  if (sampling.samples < 0 || sampling.samples > kMostSamples)
    throw Error(ErrorCode::model, "expected a sampling ratio from 0 to {}, found {}", kMostSamples, sampling.samples);
  return for_each_region(b, x, boxes, images, pooling, [&](Value image, const Interval& rows, const Interval& columns) {
    const Samples down = samples_along(b, rows, sampling), across = samples_along(b, columns, sampling);
    const Dim count = down.count * across.count;
    return b.map({image.dim(0), rows.bins, columns.bins}, [&](const Dims& i) {
      // The maximum, too, is over the weighted corners of the samples, as ONNX's reference has it.
      const Expr total = b.reduce(sampling.takes_max ? Operation::reduce_max : Operation::reduce_sum,
                                  {down.count, 2, across.count, 2}, [&](const Dims& k) {
                                    const Dims row{k[0], k[1], i[1]}, column{k[2], k[3], i[2]};
                                    return down.weights[row] * across.weights[column] *
                                           image.at({i[0], down.positions[row], across.positions[column]});
                                  });
      return select(equal(Expr(count), 0), 0, sampling.takes_max ? total : total / cast(count, total.type()));
    });
  });
}

Value max_roi_pool(Builder& b, Value x, Value boxes, Value images, const RegionPooling& pooling) {
  return for_each_region(b, x, boxes, images, pooling, [&](Value image, const Interval& rows, const Interval& columns) {
    const Bins down = bins_along(b, rows), across = bins_along(b, columns);
    return b.map({image.dim(0), rows.bins, columns.bins}, [&](const Dims& i) {
      const Expr top = down.begin[{i[1]}], bottom = down.end[{i[1]}], left = across.begin[{i[2]}],
                 right = across.end[{i[2]}];
      // A short bin repeats its last element.
      const Expr largest = b.reduce(Operation::reduce_max, {down.longest, across.longest}, [&](const Dims& k) {
        return image.at({i[0], max(min(top + k[0], bottom - 1), 0), max(min(left + k[1], right - 1), 0)});
      });
      return select((top < bottom) & (left < right), largest, 0);
    });
  });
}

}  // namespace pliant
