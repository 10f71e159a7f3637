#include "compiler/operators/normalization.h"

#include <cfloat>

#include "frontends/torch/aten/call.h"

namespace pliant::torch_import::normalization_family {
namespace {

Value plus_epsilon(Call& c, Value variance) {
  return over_first(c.b, {in_working_type(c.b, variance)},
                    [&](const Exprs& e) { return e[0] + c.scalar("eps", e[0].type()); });
}

// With an `eps` that may be known only at run time.
Normalized with_epsilon(Call& c, decltype(standardize)* normalize, Value x, const AxisSet& axes) {
  if (!c.has("eps")) return normalize(c.b, x, axes, x.dtype() == DType::f64 ? DBL_EPSILON : FLT_EPSILON);
  if (const std::optional<double> epsilon = c.number_if_known("eps")) return normalize(c.b, x, axes, *epsilon);
  Normalized result = normalize(c.b, x, axes, 0);
  result.inverse_deviation =
      over_first(c.b, {plus_epsilon(c, result.variance)}, [](const Exprs& e) { return 1 / sqrt(e[0]); });
  result.y =
      over_first(c.b, {x, result.mean, result.inverse_deviation}, [](const Exprs& e) { return (e[0] - e[1]) * e[2]; });
  return result;
}

enum class Statistics : uint8_t { of_batch, of_instance };

Result batch_or_instance_norm(Call& c, Statistics statistics) {
  const Value x = c.tensor("input");
  const auto parameter = [&](std::string_view name) { return per_channel(c.b, c.tensor(name), x, name); };
  if (!c.flag("training"))
    return batch_norm(c.b, x, parameter("weight"), parameter("bias"),
                      per_channel(c.b, c.context.read(c.ref("running_mean")), x, "the mean"),
                      plus_epsilon(c, per_channel(c.b, c.context.read(c.ref("running_var")), x, "the variance")), 0);
  if (c.has("running_mean")) refuse_training();
  AxisSet axes = axes_from(x.rank(), 2);
  axes[normalize_axis(0, x.rank())] = statistics == Statistics::of_batch ? 1 : 0;
  return scale_and_shift(c.b, with_epsilon(c, standardize, x, axes).y, parameter("weight"), parameter("bias"));
}

// What `run_decompositions` leaves has two more results, which are empty outside training.
Result decomposed_batch_norm(Call& c) {
  const Value nothing = fill(c.b, {0}, constant(DType::f32, 0));
  return Values{batch_or_instance_norm(c, Statistics::of_batch).tensors[0], nothing, nothing};
}

// The result, the mean and the inverse deviation.
Values normalize_last_axes(Call& c, decltype(standardize)* normalize) {
  const Value x = c.tensor("input");
  const Dims sizes = c.integers("normalized_shape");
  const int64_t first = x.rank() - std::ssize(sizes);
  require_shape(c.b, x, joined(part_of(x.shape(), 0, first), sizes), "the input");
  const Normalized normalized = with_epsilon(c, normalize, x, axes_from(x.rank(), first));
  const Value y = scale_and_shift(c.b, normalized.y, c.tensor("weight"), c.tensor("bias"));
  return {y, normalized.mean, normalized.inverse_deviation};
}

Result layer_norm(Call& c, decltype(standardize)* normalize) { return normalize_last_axes(c, normalize)[0]; }

Result normalize_groups(Call& c) {
  const Value x = c.tensor("input"), weight = c.tensor("weight"), bias = c.tensor("bias");
  const Dim groups = c.integer("num_groups");
  if (const std::optional<double> epsilon = c.number_if_known("eps"); epsilon && groups.is_constant())
    return group_norm(c.b, x, groups.constant_term(), weight, bias, ParameterPer::channel, *epsilon);
  c.b.require(less(0, groups), "expected at least one group, found {}", {groups});
  const Dim width = floor_div(x.dim(1), max(groups, 1));
  c.b.require(equal(width * groups, x.dim(1)), "expected channels that divide into {} groups, found {}",
              {groups, x.dim(1)});
  const Value grouped = c.b.reshape(x, inserted(replaced(x.shape(), 1, width), 1, max(groups, 1)));
  const Value y = c.b.reshape(with_epsilon(c, standardize, grouped, axes_from(grouped.rank(), 2)).y, x.shape());
  return scale_and_shift(c.b, y, per_channel(c.b, weight, x, "the scale"), per_channel(c.b, bias, x, "the bias"));
}

Result weight_norm(Call& c) {
  const Value direction = c.tensor("v");
  AxisSet axes = axes_from(direction.rank(), 0);
  if (c.known("dim") != -1) axes[normalize_axis(c.known("dim"), direction.rank())] = 0;
  const Value factors =
      elementwise(c.b, {c.tensor("g"), l2_norm(c.b, direction, axes)}, [](const Exprs& e) { return e[0] / e[1]; });
  return scale_and_shift(c.b, direction, factors, {});
}

const OperatorFamily kFamily{
    {"(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, Tensor? running_var, bool training, float "
     "momentum, float eps, bool cudnn_enabled)",
     {{"batch_norm", with<batch_or_instance_norm, Statistics::of_batch>},
      {"instance_norm", with<batch_or_instance_norm, Statistics::of_instance>}},
     kInFloat32},
    {"_native_batch_norm_legit_no_training(Tensor input, Tensor? weight, Tensor? bias, Tensor running_mean, Tensor "
     "running_var, float momentum, float eps)",
     decomposed_batch_norm, kInFloat32},
    {"(Tensor input, int[] normalized_shape, Tensor? weight=None, Tensor? bias=None, float eps=1e-05, bool "
     "cudnn_enable=True)",
     {{"layer_norm", with<layer_norm, standardize>}, {"native_layer_norm", with<normalize_last_axes, standardize>}},
     kInFloat32},
    {"rms_norm(Tensor input, int[] normalized_shape, Tensor? weight=None, float? eps=None)",
     with<layer_norm, divide_by_rms>, kInFloat32},
    {"group_norm(Tensor input, int num_groups, Tensor? weight=None, Tensor? bias=None, float eps=1e-05, bool "
     "cudnn_enabled=True)",
     normalize_groups, kInFloat32},
    {"_weight_norm(Tensor v, Tensor g, int dim=0)", weight_norm, kInFloat32},
};

}  // namespace
}  // namespace pliant::torch_import::normalization_family
