#include "compiler/operators/normalization.h"

#include "compiler/operators/basic.h"

namespace pliant {
namespace {

Value inverse_root(Builder& b, Value variance, double epsilon) {
  return elementwise(b, {variance}, [&](const Exprs& e) { return 1 / sqrt(e[0] + epsilon); });
}

Dims padded_with_ones(Dims shape, int64_t rank) {
  shape.resize(rank, 1);
  return shape;
}

}  // namespace

Value in_working_type(Builder& b, Value x) {
  if (!is_float(x.dtype())) throw Error(ErrorCode::model, "expected floats, found {}", x.type());
  return is_narrow(x.dtype()) ? cast(b, x, DType::f32) : x;
}

Normalized standardize(Builder& b, Value x, const AxisSet& axes, double epsilon) {
  x = in_working_type(b, x);
  const Value centre = mean(b, x, axes);
  const Value variance = mean_square(b, over_first(b, {x, centre}, [](const Exprs& e) { return e[0] - e[1]; }), axes);
  const Value inverse = inverse_root(b, variance, epsilon);
  return {.y = over_first(b, {x, centre, inverse}, [](const Exprs& e) { return (e[0] - e[1]) * e[2]; }),
          .mean = centre,
          .variance = variance,
          .inverse_deviation = inverse};
}

Normalized divide_by_rms(Builder& b, Value x, const AxisSet& axes, double epsilon) {
  x = in_working_type(b, x);
  const Value variance = mean_square(b, x, axes), inverse = inverse_root(b, variance, epsilon);
  return {.y = over_first(b, {x, inverse}, [](const Exprs& e) { return e[0] * e[1]; }),
          .mean = fill(b, variance.shape(), constant(x.dtype(), 0)),
          .variance = variance,
          .inverse_deviation = inverse};
}

Value scale_and_shift(Builder& b, Value x, Value scale, Value bias) {
  const auto spread = [&](Value parameter) {
    return parameter ? broadcast_to(b, cast(b, parameter, x.dtype()), x.shape()) : parameter;
  };
  scale = spread(scale);
  bias = spread(bias);
  return b.map(x.shape(), [&](const Dims& index) {
    const Expr scaled = scale ? x[index] * scale[index] : x[index];
    return bias ? scaled + bias[index] : scaled;
  });
}

Value per_channel(Builder& b, Value parameter, Value x, std::string_view name) {
  if (!parameter) return parameter;
  require_shape(b, parameter, {x.dim(1)}, name);
  return b.map(padded_with_ones({x.dim(1)}, x.rank() - 1), [&](const Dims& index) { return parameter[{index[0]}]; });
}

Value batch_norm(Builder& b, Value x, Value scale, Value bias, Value mean, Value variance, double epsilon) {
  x = in_working_type(b, x);
  const Value factor = scale_and_shift(b, inverse_root(b, cast(b, variance, x.dtype()), epsilon), scale, {});
  const Value negated = elementwise(b, {mean}, [&](const Exprs& e) { return -cast(e[0], x.dtype()); });
  return scale_and_shift(b, x, factor, scale_and_shift(b, negated, factor, bias));
}

Value instance_norm(Builder& b, Value x, Value scale, Value bias, double epsilon) {
  return scale_and_shift(b, standardize(b, x, axes_from(x.rank(), 2), epsilon).y, per_channel(b, scale, x, "the scale"),
                         per_channel(b, bias, x, "the bias"));
}

Value group_norm(Builder& b, Value x, int64_t groups, Value scale, Value bias, ParameterPer per, double epsilon) {
  if (groups < 1) throw Error(ErrorCode::model, "expected at least one group, found {}", groups);
  const Dim channels = x.dim(1), width = floor_div(channels, groups);
  b.require(equal(mod(channels, groups), 0), "expected channels that divide into {} groups, found {}",
            {groups, channels});
  const Value grouped = b.reshape(x, inserted(replaced(x.shape(), 1, width), 1, groups));
  const auto arranged = [&](Value parameter, std::string_view name) {
    if (!parameter) return parameter;
    require_shape(b, parameter, {per == ParameterPer::group ? groups : channels}, name);
    return b.reshape(parameter, padded_with_ones({groups, per == ParameterPer::group ? 1 : width}, x.rank()));
  };
  const Value y = standardize(b, grouped, axes_from(grouped.rank(), 2), epsilon).y;
  return b.reshape(scale_and_shift(b, y, arranged(scale, "the scale"), arranged(bias, "the bias")), x.shape());
}

Value local_response_norm(Builder& b, Value x, int64_t size, double alpha, double beta, double bias) {
  if (size < 1) throw Error(ErrorCode::model, "expected a size of at least 1, found {}", size);
  x = in_working_type(b, x);
  const Dim channels = x.dim(1), before = min((size - 1) / 2, channels), after = min(size / 2, channels);
  return b.map(x.shape(), [&](const Dims& index) {
    const Expr squares = b.sum({before + after + 1}, [&](const Dims& k) {
      const Expr channel = index[1] + k[0] - before;
      const Expr neighbour = load_if((channel >= 0) & (channel < channels), x, replaced(as_exprs(index), 1, channel));
      return neighbour * neighbour;
    });
    return x[index] * pow(bias + alpha / static_cast<double>(size) * squares, -beta);
  });
}

}  // namespace pliant
