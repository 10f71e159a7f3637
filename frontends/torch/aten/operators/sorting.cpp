#include "compiler/operators/cumulative.h"
#include "compiler/operators/detection.h"
#include "compiler/operators/gather.h"
#include "compiler/operators/reduce.h"
#include "compiler/operators/search.h"
#include "frontends/torch/aten/promotion.h"

namespace pliant::torch_import::sorting_family {
namespace {

Result sort(Call& c) {
  const Value x = c.tensor();
  Ranked sorted{x, fill(c.b, {}, Dim(0))};
  if (x.rank() > 0) {
    const int64_t axis = c.axis(x.rank());
    sorted = top_k(c.b, x, c.has("k") ? c.integer("k") : x.dim(axis), axis, c.flag("descending") || c.flag("largest"));
  }
  return Values{sorted.values, sorted.indices};
}

Result order_statistic(Call& c) {
  const bool is_whole = !c.has("dim") || c.shape().empty();
  const Value x = is_whole ? flat(c.b, c.tensor()) : c.tensor();
  const int64_t axis = is_whole ? 0 : c.axis(x.rank());
  const Dim size = x.dim(axis), k = c.has("k") ? c.integer("k") : floor_div(size + 1, 2);
  c.b.require(both(less(0, k), less_equal(k, size)), "expected at least {} elements to choose from, found {}",
              {max(k, 1), size});
  Value position = narrow_axis(c.b, top_k(c.b, x, k, axis, false).indices, axis, k - 1, 1);
  if (!c.has("k") && is_float(x.dtype())) {
    const Value largest = position_of(c.b, Operation::reduce_max, x, axis, Tie::first);
    position = over_first(c.b, {position, largest, gather_elements(c.b, x, largest, axis)},
                          [](const Exprs& e) { return select(is_nan(e[2]), e[1], e[0]); });
  }
  Values results{gather_elements(c.b, x, position, axis), position};
  if (is_whole || !c.flag("keepdim"))
    for (Value& result : results) result = pick(c.b, result, axis, 0);
  if (!c.has("dim")) results.pop_back();
  return results;
}

// Results that were not asked for are empty.
Values distinct_results(Call& c, Value values, Value group_of, Value sizes) {
  const Value nothing = fill(c.b, {0}, Dim(0));
  if (!c.has("dim")) group_of = c.b.reshape(group_of, c.shape());
  return {values, c.flag("return_inverse") || c.has("dim") ? group_of : nothing,
          c.flag("return_counts") || c.has("dim") ? sizes : nothing};
}

Result unique(Call& c) {
  const Value x = c.has("dim") ? c.tensor() : flat(c.b, c.tensor());
  const Distinct found = distinct(c.b, x, c.has("dim") ? c.axis(x.rank()) : 0, true);
  return distinct_results(c, found.values, found.group_of, found.sizes);
}

Result unique_without_counts(Call& c) {
  const Values results = unique(c).tensors;
  return Values{results[0], results[1]};
}

Result unique_consecutive(Call& c) {
  const Value x = c.has("dim") ? c.tensor() : flat(c.b, c.tensor());
  const int64_t axis = c.has("dim") ? c.axis(x.rank()) : 0;
  const Value begins = c.b.map({x.dim(axis)}, [&](const Dims& i) {
    const Expr differs = c.b.reduce(Operation::reduce_max, removed(x.shape(), axis), [&](const Dims& k) {
      return not_equal(x[inserted(k, axis, i[0])], x[inserted(k, axis, max(i[0] - 1, 0))]);
    });
    return cast(differs | equal(Expr(i[0]), 0), DType::i64);
  });
  const Value values = compress(c.b, x, begins, axis);
  const Value group_of = over_first(c.b, {cumulative(c.b, begins, 0, {})}, [](const Exprs& e) { return e[0] - 1; });
  const Value sizes = scatter_elements(c.b, fill(c.b, {values.dim(axis)}, Dim(0)), group_of,
                                       fill(c.b, group_of.shape(), Dim(1)), 0, Combine::add);
  return distinct_results(c, values, group_of, sizes);
}

// A binary search for all of `wanted` at once: each trip halves the step.
Value insertion_points(Builder& b, Value sorted, Value wanted, bool is_right) {
  const Dim size = sorted.dim(-1);
  if (sorted.rank() > 1)
    require_shape(b, wanted, replaced(sorted.shape(), sorted.rank() - 1, wanted.dim(-1)), "the values");
  const Values initial{fill(b, wanted.shape(), Dim(0)), b.scalar(size)};
  return b.loop(size, initial, [&](const Dim&, const Values& state) {
    const Dim left = b.element(state[1]), step = ceil_div(left, 2);
    const Value next = b.map(wanted.shape(), [&](const Dims& i) {
      const Expr probe = state[0][i] + step;
      const Expr edge = load_if(probe <= size, sorted,
                                inserted(as_exprs(part_of(i, 0, sorted.rank() - 1)), sorted.rank() - 1, probe - 1));
      return select((probe <= size) & ~(is_right ? wanted[i] < edge : wanted[i] <= edge), probe, state[0][i]);
    });
    return Builder::Iteration{.carried = {next, b.scalar(left - step)}, .proceed = less(step, left)};
  })[0];
}

Result search_sorted(Call& c) {
  const DType dtype = result_type(c.context, {c["self"], c["sorted"]});
  Value sorted = c.operand("sorted", dtype);
  if (c.has("sorter")) sorted = gather_elements(c.b, sorted, c.tensor("sorter"), -1);
  const bool is_right = c.has("side") ? c.choice("side", {"left", "right"}) == 1 : c.flag("right");
  return cast(c.b, insertion_points(c.b, sorted, c.operand("self", dtype), is_right),
              c.flag("out_int32") ? DType::i32 : DType::i64);
}

Result is_in(Call& c) {
  const DType dtype = result_type(c.context, {c["elements"], c["test_elements"]});
  const Value wanted = c.operand("elements", dtype), known = flat(c.b, c.operand("test_elements", dtype));
  const Value sorted = top_k(c.b, known, known.dim(0), 0, false).values,
              places = insertion_points(c.b, sorted, wanted, false);
  const bool inverts = c.flag("invert");
  return c.b.map(wanted.shape(), [&](const Dims& i) {
    const Expr is_inside = places[i] < known.dim(0),
               is_found = is_inside & equal(load_if(is_inside, sorted, {places[i]}), wanted[i]);
    return inverts ? ~is_found : is_found;
  });
}

Result suppress_overlaps(Call& c) {
  const Value boxes = cast(c.b, c.tensor("dets"), DType::f32), scores = cast(c.b, c.tensor("scores"), DType::f32);
  const Suppression how{.most_per_class = boxes.dim(0),
                        .overlap_threshold = c.b.scalar(c.scalar("iou_threshold", DType::f32))};
  return pick(c.b, non_max_suppression(c.b, unsqueeze(c.b, boxes, 0), c.b.reshape(scores, {1, 1, boxes.dim(0)}), how),
              1, 2);
}

const OperatorFamily kFamily{
    {"(Tensor self, int dim=-1, bool descending=False, *, bool? stable=None)",
     {{"sort", sort}, {"argsort", [](Call& c) -> Result { return sort(c).tensors[1]; }}},
     kInFloat32},
    {"topk(Tensor self, int k, int dim=-1, bool largest=True, bool sorted=True)", sort, kInFloat32},
    {"kthvalue(Tensor self, int k, int dim=-1, bool keepdim=False)", order_statistic, kInFloat32},
    {"median(Tensor self, int? dim=None, bool keepdim=False)", order_statistic, kInFloat32},
    {"(Tensor self, bool sorted=True, bool return_inverse=False, bool return_counts=False)",
     {{"_unique", unique_without_counts}, {"_unique2", unique}},
     kInFloat32},
    {"unique_dim(Tensor self, int dim, bool sorted=True, bool return_inverse=False, bool return_counts=False)", unique,
     kInFloat32},
    {"unique_consecutive(Tensor self, bool return_inverse=False, bool return_counts=False, int? dim=None)",
     unique_consecutive},
    {"searchsorted(Tensor sorted|sorted_sequence, Operand self, *, bool out_int32=False, bool right=False, str? "
     "side=None, Tensor? "
     "sorter=None)",
     search_sorted},
    {"bucketize(Operand self, Tensor sorted|boundaries, *, bool out_int32=False, bool right=False)", search_sorted},
    {"isin(Operand elements, Operand test_elements, *, bool assume_unique=False, bool invert=False)", is_in},
    {"torchvision::nms(Tensor dets, Tensor scores, float iou_threshold)", suppress_overlaps},
};

}  // namespace
}  // namespace pliant::torch_import::sorting_family
