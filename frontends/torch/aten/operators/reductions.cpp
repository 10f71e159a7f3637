#include <algorithm>
#include <cmath>

#include "compiler/operators/cumulative.h"
#include "compiler/operators/reduce.h"
#include "compiler/operators/special_functions.h"
#include "frontends/torch/aten/promotion.h"
#include "frontends/torch/aten/table.h"

namespace pliant::torch_import::reductions_family {
namespace {

// The axes in `dim`. None at all stands for every one.
AxisSet axes_in(Call& c, Value x) {
  const std::vector<int64_t> axes = c.axes(x.rank());
  if (axes.empty() || x.rank() == 0) return axes_from(x.rank(), 0);
  return axis_set(c.b, x.rank(), {axes.begin(), axes.end()});
}

Value finished(Call& c, Value reduced, const AxisSet& axes) {
  return c.flag("keepdim") ? reduced : drop_axes(c.b, reduced, axes, 0);
}

Dim count_within(Value x, const AxisSet& axes) {
  Dim count = 1;
  for (int64_t axis = 0; axis < x.rank(); ++axis) count = count * select(axes[axis], x.dim(axis), 1);
  return count;
}

// The input in the type that was asked for. Integers are added up as i64.
Value summands(Call& c) {
  const Value x = c.tensor();
  const DType dtype = c.dtype(is_float(x.dtype()) ? x.dtype() : DType::i64);
  const DType working = dtype == DType::boolean ? DType::i64 : dtype;
  return cast(c.b, converted(c.b, x, dtype), is_narrow(dtype) ? DType::f32 : working);
}

Value reduce_summands(Call& c, Value (*reduced)(Builder&, Value, const AxisSet&)) {
  const Value x = summands(c);
  const AxisSet axes = axes_in(c, x);
  return cast(c.b, finished(c, reduced(c.b, x, axes), axes), c.dtype(x.dtype()));
}

Value multiply_all(Builder& b, Value x, const AxisSet& axes) { return reduce(b, Operation::reduce_product, x, axes); }

Value sum_without_nans(Builder& b, Value x, const AxisSet& axes) {
  return reduce(b, Operation::reduce_sum, x, axes, [](const Expr& e) { return select(is_nan(e), 0, e); });
}

Value mean_without_nans(Builder& b, Value x, const AxisSet& axes) {
  const Value total = sum_without_nans(b, x, axes);
  const Value count =
      reduce(b, Operation::reduce_sum, x, axes, [](const Expr& e) { return cast(equal(e, e), e.type()); });
  return over_first(b, {total, count}, [](const Exprs& e) { return e[0] / e[1]; });
}

Value extreme(Call& c, Operation operation) {
  const Value x = c.tensor();
  const AxisSet axes = axes_in(c, x);
  c.b.require(less(0, count_within(x, axes)), "expected at least one element to choose from, found none");
  return finished(c, reduce(c.b, operation, x, axes), axes);
}

Value position_of_extreme(Call& c, Operation operation) {
  const Value x = c.tensor();
  if (c.has("dim") && x.rank() > 0)
    return finished(c, position_of(c.b, operation, x, c.axis(x.rank()), Tie::first), axes_in(c, x));
  const Value position = position_of(c.b, operation, c.b.reshape(x, {product(x.shape())}), 0, Tie::first);
  return c.b.reshape(position, Dims(c.flag("keepdim") ? x.rank() : 0, 1));
}

Values extreme_and_position(Call& c, Operation operation) {
  return {extreme(c, operation), position_of_extreme(c, operation)};
}

Result count_nonzero(Call& c) {
  const Value x = cast(c.b, c.tensor(), DType::boolean);
  const AxisSet axes = axes_in(c, x);
  return finished(c, sum(c.b, cast(c.b, x, DType::i64), axes), axes);
}

Result test_elements(Call& c, Operation operation) {
  const Value x = cast(c.b, c.tensor(), DType::boolean);
  const AxisSet axes = c.has("dim") && c.items("dim").empty() ? AxisSet(x.rank(), 0) : axes_in(c, x);
  const Value result = finished(c, reduce(c.b, operation, x, axes), axes);
  return c.ref().dtype == DType::u8 ? cast(c.b, result, DType::u8) : result;
}

Result log_sum_of_powers(Call& c) {
  const Value given = c.tensor(), x = cast(c.b, given, float_type(given.dtype()));
  return finished(c, log_sum_exp(c.b, x, axes_in(c, x)), axes_in(c, x));
}

struct Spread {
  bool takes_root = false;
  bool gives_mean = false;
};

Result spread(Call& c, Spread how) {
  const Value x = c.tensor();
  const AxisSet axes = axes_in(c, x);
  const Expr correction =
      c.has("correction") ? c.scalar("correction", x.dtype()) : constant(x.dtype(), c.flag("unbiased") ? 1 : 0);
  const Value centre = mean(c.b, x, axes);
  const Value squares =
      sum_of_squares(c.b, over_first(c.b, {x, centre}, [](const Exprs& e) { return e[0] - e[1]; }), axes);
  Values results{over_first(c.b, {squares}, [&](const Exprs& e) {
    const Expr variance = e[0] / max(cast(count_within(x, axes), x.dtype()) - correction, 0);
    return how.takes_root ? sqrt(variance) : variance;
  })};
  if (how.gives_mean) results.push_back(centre);
  for (Value& result : results) result = finished(c, result, axes);
  return results;
}

Value vector_norm(Builder& b, Value x, const AxisSet& axes, double p) {
  if (p == 1 || p == 2) return p == 1 ? l1_norm(b, x, axes) : l2_norm(b, x, axes);
  if (std::isinf(p))
    return reduce(b, p > 0 ? Operation::reduce_max : Operation::reduce_min, x, axes,
                  [](const Expr& e) { return abs(e); });
  if (p == 0)
    return reduce(b, Operation::reduce_sum, x, axes, [](const Expr& e) { return cast(not_equal(e, 0), e.type()); });
  const Value powers = reduce(b, Operation::reduce_sum, x, axes, [&](const Expr& e) { return pow(abs(e), p); });
  return over_first(b, {powers}, [&](const Exprs& e) { return pow(e[0], 1 / p); });
}

Value vector_norm(Call& c, Value x, const AxisSet& axes, std::string_view order) {
  if (const std::optional<double> known = c.number_if_known(order)) return vector_norm(c.b, x, axes, *known);
  const Expr p = c.scalar(order, x.dtype());
  const Value powers = reduce(c.b, Operation::reduce_sum, x, axes, [&](const Expr& e) {
    return select(equal(p, 0), cast(not_equal(e, 0), e.type()), pow(abs(e), p));
  });
  return over_first(
      c.b, {powers, vector_norm(c.b, x, axes, HUGE_VAL), vector_norm(c.b, x, axes, -HUGE_VAL)}, [&](const Exprs& e) {
        return select(equal(abs(p), HUGE_VAL), select(p > 0, e[1], e[2]), select(equal(p, 0), e[0], pow(e[0], 1 / p)));
      });
}

enum class TwoAxes : uint8_t { as_vector, as_matrix };

Result norm(Call& c, TwoAxes reading) {
  const Value x = summands(c);
  const AxisSet axes = axes_in(c, x);
  const bool is_frobenius = !c.has("ord") || identical(c["ord"], Text{"fro"});
  if (!is_frobenius && (c["ord"].is<Text>() || (reading == TwoAxes::as_matrix && std::ranges::count(axes, Dim(1)) > 1)))
    return call_operator(c.context, "linalg_matrix_norm",
                         {{c["self"], c["ord"], c["dim"], c["keepdim"]}, {{"dtype", c["dtype"]}}});
  return cast(c.b, finished(c, is_frobenius ? l2_norm(c.b, x, axes) : vector_norm(c, x, axes, "ord"), axes),
              c.dtype(x.dtype()));
}

enum class Between : uint8_t { tensors, matching_rows, all_rows };

Result distance(Call& c, Between between) {
  Value first = c.tensor("x1"), second = c.tensor("x2");
  if (between == Between::all_rows) first = unsqueeze(c.b, first, -2), second = unsqueeze(c.b, second, -3);
  const DType dtype = float_type(promoted(first.dtype(), second.dtype()));
  const Value apart = elementwise(c.b, {first, second}, [&](const Exprs& e) {
    const Expr difference = cast(e[0] - e[1], dtype);
    return c.has("eps") ? difference + c.scalar("eps", dtype) : difference;
  });
  const AxisSet axes = between == Between::tensors ? axes_from(apart.rank(), 0) : one_axis(apart.rank(), -1);
  return finished(c, vector_norm(c, apart, axes, "p"), axes);
}

Result cosine_similarity(Call& c) {
  const Dims shape = broadcast_shapes(c.b, c.shape("x1"), c.shape("x2"));
  Values units{broadcast_to(c.b, c.tensor("x1"), shape), broadcast_to(c.b, c.tensor("x2"), shape)};
  const AxisSet axes = axes_in(c, units[0]);
  for (Value& x : units)
    x = over_first(c.b, {x, l2_norm(c.b, x, axes)},
                   [&](const Exprs& e) { return e[0] / max(e[1], c.scalar("eps", e[1].type())); });
  return finished(c, sum(c.b, over_first(c.b, units, [](const Exprs& e) { return e[0] * e[1]; }), axes), axes);
}

Result running_total(Call& c, Operation operation) {
  const Value x = summands(c);
  const Accumulation how{operation};
  return cast(c.b, x.rank() == 0 ? x : cumulative(c.b, x, c.axis(x.rank()), how), c.dtype(x.dtype()));
}

Result running_log_sum(Call& c) {
  const Value x = c.tensor();
  if (x.rank() == 0) return x;
  const int64_t axis = c.axis(x.rank());
  const Dims later = replaced(x.shape(), axis, max(x.dim(axis) - 1, 0));
  const Value totals = c.b.update(cast(c.b, x, DType::f64), later, [&](const Dims& i, Value current) {
    const Dims next = replaced(i, axis, i[axis] + 1);
    return Builder::Assignment{as_exprs(next), log_add_exp(current[i], current[next])};
  });
  return cast(c.b, totals, float_type(x.dtype()));
}

// Of equal elements, the later counts.
Result running_extreme(Call& c, Operation operation) {
  const Value x = c.tensor();
  if (x.rank() == 0) return Values{x, c.b.scalar(Dim(0))};
  const Value steps = move_axis(c.b, x, c.axis(x.rank()), 0);
  const Dims shape = removed(steps.shape(), 0);
  const bool is_max = operation == Operation::reduce_max;
  const Values initial{fill(c.b, shape, is_max ? lowest(x.dtype()) : highest(x.dtype())), fill(c.b, shape, Dim(0))};
  const Values all = c.b.loop(steps.dim(0), initial, [&](const Dim& step, const Values& best) {
    const Value next = pick(c.b, steps, 0, step);
    const auto choose = [&](size_t part) {
      return c.b.map(shape, [&](const Dims& i) {
        const Expr wins = is_nan(next[i]) | (is_max ? next[i] >= best[0][i] : next[i] <= best[0][i]);
        return select(wins, part == 0 ? next[i] : step, best[part][i]);
      });
    };
    const Values chosen{choose(0), choose(1)};
    return Builder::Iteration{chosen, chosen};
  });
  return Values{move_axis(c.b, all[2], 0, c.axis(x.rank())), move_axis(c.b, all[3], 0, c.axis(x.rank()))};
}

Result differences(Call& c) {
  Objects parts;
  for (const char* name : {"prepend", "self", "append"})
    if (c.has(name) && (c.known("n") > 0 || name == std::string_view("self"))) parts.push_back(c[name]);
  Value x = c.context.read(call_operator(c.context, "cat", {{Tuple(parts), c["dim"]}}).as<TensorRef>("a tensor"));
  const int64_t axis = c.axis(x.rank());
  for (int64_t order = 0; order < c.known("n"); ++order) {
    c.context.count_step();
    const Value steps = c.b.map(replaced(x.shape(), axis, max(x.dim(axis) - 1, 0)), [&](const Dims& i) {
      const Expr next = x[replaced(i, axis, i[axis] + 1)];
      return x.dtype() == DType::boolean ? next ^ x[i] : next - x[i];
    });
    x = c.b.stored_as(steps, x.dtype());
  }
  return x;
}

const std::initializer_list<Operator::Variant> kSpreads{
    {"var", with<spread, Spread{}>},
    {"std", with<spread, Spread{.takes_root = true}>},
    {"var_mean", with<spread, Spread{.gives_mean = true}>},
    {"std_mean", with<spread, Spread{.takes_root = true, .gives_mean = true}>},
};

const OperatorFamily kFamily{
    {"(Tensor self, int[]? dim=None, bool keepdim=False, *, int? dtype=None)",
     {{"sum", with<reduce_summands, sum>},
      {"nansum", with<reduce_summands, sum_without_nans>},
      {"mean", with<reduce_summands, mean>},
      {"nanmean", with<reduce_summands, mean_without_nans>},
      {"prod", with<reduce_summands, multiply_all>}},
     kInFloat32},
    {"(Tensor self)",
     {{"min", with<extreme, Operation::reduce_min>}, {"max", with<extreme, Operation::reduce_max>}},
     kInFloat32},
    {"(Tensor self, int[] dim=[], bool keepdim=False)",
     {{"amin", with<extreme, Operation::reduce_min>}, {"amax", with<extreme, Operation::reduce_max>}},
     kInFloat32},
    {"(Tensor self, int dim, bool keepdim=False)",
     {{"min", with<extreme_and_position, Operation::reduce_min>},
      {"max", with<extreme_and_position, Operation::reduce_max>}},
     kInFloat32},
    {"aminmax(Tensor self, *, int? dim=None, bool keepdim=False)",
     [](Call& c) -> Result { return Values{extreme(c, Operation::reduce_min), extreme(c, Operation::reduce_max)}; },
     kInFloat32},
    {"(Tensor self, int? dim=None, bool keepdim=False)",
     {{"argmin", with<position_of_extreme, Operation::reduce_min>},
      {"argmax", with<position_of_extreme, Operation::reduce_max>}},
     kInFloat32},
    {"(Tensor self, int[]? dim=None, bool keepdim=False)",
     {{"any", with<test_elements, Operation::reduce_max>},
      {"all", with<test_elements, Operation::reduce_min>},
      {"count_nonzero", count_nonzero}}},
    {"logsumexp|special_logsumexp(Tensor self, int[] dim, bool keepdim=False)", log_sum_of_powers, kInFloat32},
    {"(Tensor self, bool unbiased)", kSpreads, kInFloat32},
    {"(Tensor self, int[]? dim=None, bool unbiased=True, bool keepdim=False, *, Scalar? correction=None)", kSpreads,
     kInFloat32},
    {"(Tensor self, Any ord|p=None, int[]? dim=None, bool keepdim=False, *, int? dtype=None)",
     {{"norm|linalg_vector_norm", with<norm, TwoAxes::as_vector>}, {"linalg_norm", with<norm, TwoAxes::as_matrix>}},
     kInFloat32},
    {"frobenius_norm(Tensor self, int[] dim, bool keepdim=False)", with<norm, TwoAxes::as_matrix>, kInFloat32},
    {"(Tensor x1|input, Tensor x2|other, float p=2, int? compute_mode=None)",
     {{"cdist|_cdist_forward", with<distance, Between::all_rows>}, {"dist", with<distance, Between::tensors>}},
     kInFloat32},
    {"pairwise_distance(Tensor x1, Tensor x2, float p=2, float eps=1e-06, bool keepdim=False)",
     with<distance, Between::matching_rows>, kInFloat32},
    {"cosine_similarity(Tensor x1, Tensor x2, int dim=1, float eps=1e-08)", cosine_similarity, kInFloat32},
    {"(Tensor self, int dim, *, int? dtype=None)",
     {{"cumsum", with<running_total, Operation::add>}, {"cumprod", with<running_total, Operation::mul>}},
     kInFloat32},
    {"(Tensor self, int dim)",
     {{"cummin", with<running_extreme, Operation::reduce_min>},
      {"cummax", with<running_extreme, Operation::reduce_max>}},
     kInFloat32},
    {"logcumsumexp|_logcumsumexp(Tensor self, int dim)", running_log_sum, kInFloat32},
    {"diff(Tensor self, int n=1, int dim=-1, Tensor? prepend=None, Tensor? append=None)", differences},
};

}  // namespace
}  // namespace pliant::torch_import::reductions_family
