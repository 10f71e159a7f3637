// Quantiles, histograms, covariances, slopes and integrals of samples.
#include <cmath>

#include "compiler/operators/gather.h"
#include "compiler/operators/matmul.h"
#include "compiler/operators/normalization.h"
#include "compiler/operators/operands.h"
#include "compiler/operators/reduce.h"
#include "compiler/operators/search.h"
#include "frontends/torch/aten/promotion.h"
#include "frontends/torch/aten/table.h"

namespace pliant::torch_import::statistics_family {
namespace {

// The samples in order, with `dim` as the last axis. Without a `dim`, all elements are samples.
Ranked sorted_samples(Call& c) {
  const Value x = c.tensor();
  const Value samples = c.has("dim") && x.rank() > 0 ? move_axis(c.b, x, c.axis(x.rank()), -1) : flat(c.b, x);
  c.b.require(less(0, samples.dim(-1)), "expected at least one element to choose from, found none");
  return top_k(c.b, samples, samples.dim(-1), -1, false);
}

// The shape of one statistic of those samples.
Dims reduced_shape(Call& c) {
  const Dims shape = c.shape();
  if (!c.has("dim") || shape.empty()) return Dims(c.flag("keepdim") ? shape.size() : 0, 1);
  const int64_t axis = c.axis(std::ssize(shape));
  return c.flag("keepdim") ? replaced(shape, axis, 1) : removed(shape, axis);
}

Value count_of_numbers(Builder& b, Value samples) {
  return reduce(b, Operation::reduce_sum, samples, one_axis(samples.rank(), -1),
                [](const Expr& e) { return cast(equal(e, e), DType::i64); });
}

Values samples_at(Call& c, const Ranked& sorted, Value place) {
  const auto taken = [&](Value from) { return c.b.reshape(gather_elements(c.b, from, place, -1), reduced_shape(c)); };
  return c.has("dim") ? Values{taken(sorted.values), taken(sorted.indices)} : Values{taken(sorted.values)};
}

Result median_without_nans(Call& c) {
  const Ranked sorted = sorted_samples(c);
  return samples_at(c, sorted, over_first(c.b, {count_of_numbers(c.b, sorted.values)}, [](const Exprs& e) {
                      return max(e[0] - 1, 0) / 2;
                    }));
}

// The lowest of the commonest values, and its last position.
Result mode(Call& c) {
  const Ranked sorted = sorted_samples(c);
  const Value x = sorted.values;
  const int64_t last = x.rank() - 1;
  const Dims later = replaced(x.shape(), last, x.dim(last) - 1);
  const Value runs = c.b.update(fill(c.b, x.shape(), Dim(0)), later, [&](const Dims& i, Value current) {
    const Dims next = replaced(i, last, i[last] + 1);
    return Builder::Assignment{as_exprs(next), select(equal(x[next], x[i]), current[i] + 1, 0)};
  });
  return samples_at(c, sorted, position_of(c.b, Operation::reduce_max, runs, last, Tie::first));
}

enum class Nans : uint8_t { spread, skipped };

Result quantile(Call& c, Nans nans) {
  const Value sorted = sorted_samples(c).values, asked = c.operand("q", sorted.dtype()), levels = flat(c.b, asked);
  if (!is_float(sorted.dtype()) || asked.rank() > 1)
    throw Error(ErrorCode::model, "expected floats, and a `q` of at most one axis, found {} and {}", sorted.type(),
                asked.type());
  const auto is_level = [](const Expr& e) { return (e >= 0) & (e <= 1); };
  c.b.require(c.b.element(reduce(c.b, Operation::reduce_min, levels, {1}, is_level)), "expected `q` from 0 to 1");
  const size_t method = c.choice("interpolation", {"linear", "midpoint", "lower", "higher", "nearest"});
  const int64_t last = sorted.rank() - 1;
  const Value counts = count_of_numbers(c.b, sorted);
  const Value found = c.b.map(joined(levels.shape(), removed(sorted.shape(), last)), [&](const Dims& i) {
    const Dims row = joined(removed(i, 0), {0});
    const Expr count = counts[row], rank = levels[Dims{i[0]}] * cast(max(count - 1, 0), sorted.dtype());
    const auto at = [&](const Expr& place) {
      return sorted.at(replaced(as_exprs(row), last, clamp(cast(place, DType::i64), 0, sorted.dim(last) - 1)));
    };
    const Expr below = at(floor(rank)), above = at(ceil(rank)), gap = above - below, part = rank - floor(rank);
    const Exprs by_method{select(part < 0.5, below + part * gap, above - gap * (1 - part)), above - gap * 0.5, below,
                          above, at(round(rank))};
    return nans == Nans::skipped ? by_method[method]
                                 : select(count < sorted.dim(last), std::nan(""), by_method[method]);
  });
  return c.b.reshape(found, joined(asked.shape(), reduced_shape(c)));
}

Result histogram(Call& c) {
  const Value x = flat(c.b, c.tensor());
  const Dim bins = c.integer("bins");
  c.b.require(less(0, bins), "expected at least one bin, found {}", {bins});
  const Expr given_low = c.scalar("min", x.dtype()), given_high = c.scalar("max", x.dtype());
  const Expr is_from_data = equal(given_low, given_high) & (Expr(x.dim(0)) > 0);
  const Expr least = select(is_from_data, reduce(c.b, Operation::reduce_min, x, {1})[Dims{0}], given_low);
  const Expr most = select(is_from_data, reduce(c.b, Operation::reduce_max, x, {1})[Dims{0}], given_high);
  const Expr margin = cast(equal(least, most), x.dtype()), low = least - margin, high = most + margin;
  c.b.require(computed(c.b, (low < high) & (high - low < HUGE_VAL)), "expected a finite range from `min` up to `max`");
  const auto is_inside = [&](const Expr& e) { return (e >= low) & (e <= high); };
  const Value places = over_first(c.b, {x}, [&](const Exprs& e) {
    const Expr place = (e[0] - low) * cast(bins, x.dtype()) / (high - low);
    return min(cast(select(is_inside(e[0]), place, 0), DType::i64), bins - 1);
  });
  const Value ones = over_first(c.b, {x}, [&](const Exprs& e) { return cast(is_inside(e[0]), DType::i64); });
  return cast(c.b, scatter_elements(c.b, fill(c.b, {bins}, Dim(0)), places, ones, 0, Combine::add), x.dtype());
}

Value edges_of_bins(Call& c, Value x) {
  if (c["bins"].is<TensorRef>()) return c.operand("bins", x.dtype());
  const Objects range = c.items("range");
  if (c.has("range") && range.size() != 2)
    throw Error(ErrorCode::model, "expected `range` to have 2 elements, found {}", range.size());
  const auto bound = [&](int side, Operation extreme) {
    if (c.has("range")) return cast(range[side].number(), DType::f64);
    return select(Expr(x.dim(0)) > 0, cast(reduce(c.b, extreme, x, {1})[Dims{0}], DType::f64), side);
  };
  const Expr least = bound(0, Operation::reduce_min), most = bound(1, Operation::reduce_max);
  c.b.require(computed(c.b, (least <= most) & (most - least < HUGE_VAL)), "expected a finite, rising range");
  const Expr margin = 0.5 * cast(equal(least, most), DType::f64), low = least - margin, high = most + margin;
  const Dim bins = c.integer("bins");
  c.b.require(less(0, bins), "expected at least one bin, found {}", {bins});
  return c.b.map({bins + 1}, [&](const Dims& i) {
    return cast(select(Expr(i[0]) < bins, low + (high - low) * cast(i[0], DType::f64) / cast(bins, DType::f64), high),
                x.dtype());
  });
}

Result histogram_with_edges(Call& c) {
  const Value x = flat(c.b, in_working_type(c.b, c.tensor())), edges = edges_of_bins(c, x);
  expect_rank(edges, 1, "the edges");
  const Dim bins = edges.dim(0) - 1;
  c.b.require(less(0, bins), "expected at least one bin, found {}", {bins});
  const Object after =
      call_operator(c.context, "bucketize", {{c.context.tensor(x), c.context.tensor(edges)}, {{"right", Boolean{1}}}});
  const Value places = over_first(c.b, {c.context.read(after.as<TensorRef>("a tensor"))},
                                  [&](const Exprs& e) { return clamp(e[0] - 1, 0, bins - 1); });
  if (c.has("weight")) require_shape(c.b, c.tensor("weight"), c.shape(), "the weights");
  const Value weights =
      c.has("weight") ? flat(c.b, c.operand("weight", x.dtype())) : c.b.scalar(constant(x.dtype(), 1));
  const Value counted = over_first(c.b, {x, weights}, [&](const Exprs& e) {
    return select((e[0] >= edges[Dims{0}]) & (e[0] <= edges[Dims{bins}]), e[1], 0);
  });
  const Value totals =
      scatter_elements(c.b, fill(c.b, {bins}, constant(x.dtype(), 0)), places, counted, 0, Combine::add);
  if (!c.flag("density")) return Values{totals, edges};
  const Expr total = sum(c.b, totals, {1})[Dims{0}];
  return Values{c.b.map({bins}, [&](const Dims& i) { return totals[i] / total / (edges[Dims{i[0] + 1}] - edges[i]); }),
                edges};
}

Value covariances(Call& c) {
  const DType dtype = float_type(c.tensor().dtype());
  const Value given = c.operand("self", dtype), x = given.rank() < 2 ? unsqueeze(c.b, flat(c.b, given), 0) : given;
  expect_rank(x, 2, "the variables");
  const auto weights_in = [&](std::string_view name) {
    const Value weights = c.has(name) ? c.operand(name, dtype) : fill(c.b, {x.dim(1)}, constant(dtype, 1));
    require_shape(c.b, weights, {x.dim(1)}, name);
    return weights;
  };
  const auto times = [&](Value a, Value b) {
    return over_first(c.b, {a, b}, [](const Exprs& e) { return e[0] * e[1]; });
  };
  const Value importance = weights_in("aweights"), weights = times(weights_in("fweights"), importance);
  const Expr total = sum(c.b, weights, {1})[Dims{0}];
  const Expr lost = c.scalar("correction", dtype) * (sum(c.b, times(weights, importance), {1})[Dims{0}] / total);
  const Value centred =
      over_first(c.b, {x, sum(c.b, times(x, weights), {0, 1})}, [&](const Exprs& e) { return e[0] - e[1] / total; });
  return over_first(c.b, {matmul(c.b, times(centred, weights), transpose(c.b, centred, {1, 0}))},
                    [&](const Exprs& e) { return e[0] / max(total - lost, 0); });
}

// The result for one variable has no axes.
Value squeezed(Call& c, Value x) { return c.context.decide(equal(x.dim(0), 1)) ? c.b.reshape(x, {}) : x; }

Result correlations(Call& c) {
  const Value x = covariances(c);
  return squeezed(c, c.b.map(x.shape(), [&](const Dims& i) {
    return clamp(x[i] / sqrt(x[Dims{i[0], i[0]}]) / sqrt(x[Dims{i[1], i[1]}]), -1, 1);
  }));
}

// `total` is "sum" or "cumsum".
Object integrate(Call& c, std::string_view total) {
  const int64_t rank = std::ssize(c.shape("y"));
  const Integer axis{c.axis(rank) - rank};
  const auto neighbours = [&](std::string_view operation, const Object& x) {
    return c.apply(operation,
                   {c.apply("slice", {x, axis, Integer{1}}), c.apply("slice", {x, axis, None{}, Integer{-1}})});
  };
  Object widths = c["dx"];
  if (c.has("x")) {
    const Value x = c.tensor("x");
    const Dims shape = x.rank() == 1 ? replaced(Dims(rank, 1), c.axis(rank), x.dim(0)) : x.shape();
    widths = neighbours("sub", c.context.tensor(c.b.reshape(x, shape)));
  }
  return c.apply("div", {c.apply(total, {c.apply("mul", {neighbours("add", c["y"]), widths}), axis}), Integer{2}});
}

// The slope of the parabola through each sample and its neighbours. `spacing` is a number or the coordinates.
Value slopes_along(Call& c, Value y, int64_t axis, const Object& spacing) {
  const int64_t order = c.known("edge_order");
  if (order != 1 && order != 2) throw Error(ErrorCode::model, "expected `edge_order` to be 1 or 2, found {}", order);
  const Dim size = y.dim(axis);
  c.b.require(less(order, size), "expected more than {} samples, found {}", {order, size});
  const Value given =
      spacing.is_number() ? c.b.scalar(spacing.number()) : c.context.read(spacing.as<TensorRef>("a tensor"));
  const Value x = cast(c.b, given, y.dtype());
  if (x.rank() > 0) require_shape(c.b, x, {size}, "the coordinates");
  return c.b.map(y.shape(), [&](const Dims& i) {
    const auto width = [&](const Dim& k) { return x.rank() == 0 ? x[Dims()] : x[Dims{k + 1}] - x[Dims{k}]; };
    const auto slope = [&](const Dim& k) { return (y[replaced(i, axis, k + 1)] - y[replaced(i, axis, k)]) / width(k); };
    const Dim left = max(min(i[axis] - 1, size - 1 - order), 0), right = min(max(i[axis], order - 1), size - 2);
    const Expr bend = (slope(right) - slope(left)) / (width(left) + width(right));
    const Expr inner = slope(left) + bend * width(left);
    if (order == 1) return select(Expr(left) < right, inner, slope(left));
    return select(Expr(i[axis]) < 1, slope(left) - bend * width(left),
                  select(Expr(i[axis]) < size - 1, inner, slope(right) + bend * width(right)));
  });
}

Result gradient(Call& c) {
  const Value y = c.operand("self", float_type(c.tensor().dtype()));
  std::vector<int64_t> axes = c.axes(y.rank());
  if (!c.has("dim"))
    for (int64_t axis = 0; axis < y.rank(); ++axis) axes.push_back(axis);
  const Objects spacings = c["spacing"].is<ListRef, Tuple>()
                               ? c.items("spacing")
                               : Objects(axes.size(), c.has("spacing") ? c["spacing"] : Object(Integer{1}));
  if (spacings.size() != axes.size())
    throw Error(ErrorCode::model, "expected {} spacings, found {}", axes.size(), spacings.size());
  Objects results;
  for (size_t n = 0; n < axes.size(); ++n) results.emplace_back(c.result(slopes_along(c, y, axes[n], spacings[n])));
  return Tuple(std::move(results));
}

const OperatorFamily kFamily{
    {"(Tensor self, Operand q, int? dim=None, bool keepdim=False, *, str interpolation='linear')",
     {{"quantile", with<quantile, Nans::spread>}, {"nanquantile", with<quantile, Nans::skipped>}}},
    {"nanmedian(Tensor self, int? dim=None, bool keepdim=False)", median_without_nans, kInFloat32},
    {"mode(Tensor self, int dim=-1, bool keepdim=False)", mode, kInFloat32},
    {"gradient(Tensor self, *, Any spacing=None, int[]? dim=None, int edge_order=1)", gradient, kInFloat32},
    {"histogram(Tensor self, Operand bins=100, *, Any range=None, Tensor? weight=None, bool density=False)",
     histogram_with_edges},
    {"histc(Tensor self, int bins=100, Scalar min=0, Scalar max=0)", histogram, kInFloat32},
    {"(Tensor self, *, int correction=1, Tensor? fweights=None, Tensor? aweights=None)",
     {{"cov", [](Call& c) -> Result { return squeezed(c, covariances(c)); }}, {"corrcoef", correlations}},
     kInFloat32},
    {"(Tensor y, Tensor? x=None, *, Scalar dx=1, int dim=-1)",
     {{"trapezoid|trapz", [](Call& c) -> Result { return integrate(c, "sum"); }},
      {"cumulative_trapezoid", [](Call& c) -> Result { return integrate(c, "cumsum"); }}}},
};

}  // namespace
}  // namespace pliant::torch_import::statistics_family
