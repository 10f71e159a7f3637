#include "compiler/operators/normalization.h"

#include "compiler/operators/basic.h"
#include "compiler/operators/gather.h"
#include "frontends/onnx/operator.h"
#include "frontends/onnx/operators/quantized_inputs.h"

namespace pliant::onnx_import::normalization_family {
namespace {

using Normalizer = Normalized (*)(Builder&, Value, const AxisSet&, double);

constexpr float kEpsilon = 1e-5F;
constexpr float kFusedEpsilon = 1e-12F;  // The default in com.microsoft's fusions.

DType stash_type(OnnxNode& node) {
  const DType type = node.dtype("stash_type").value_or(DType::f32);
  if (!is_float(type)) throw Error(ErrorCode::model, "expected stash_type to be a float type, found {}", type);
  return type;
}

// The input, at least as precise as stash_type asks for.
Value stashed_input(OnnxNode& node) {
  return stash_type(node) == DType::f64 ? cast(node.b, node.input(0), DType::f64) : node.input(0);
}

bool is_training(OnnxNode& node) {
  if (node.opset >= 14) return node.flag("training_mode");
  return node.opset < 7 ? !node.flag("is_test", !node.has_output(1)) : node.has_output(1);
}

Outputs batch_normalization(OnnxNode& node) {
  Builder& b = node.b;
  const Value input = node.input(0), x = input.rank() == 1 ? unsqueeze(b, input, 1) : input;
  const double epsilon = node.real("epsilon", kEpsilon), momentum = node.real("momentum", 0.9F);
  const bool is_spatial = node.flag("spatial", true);
  const auto parameter = [&](size_t position, std::string_view name) {
    if (is_spatial) return per_channel(b, node.input(position), x, name);
    require_shape(b, node.input(position), part_of(x.shape(), 1, x.rank()), name);
    return node.input(position);
  };
  const auto like = [&](Value result, Value model) {
    return b.reshape(b.stored_as(result, model.dtype()), model.shape());
  };
  const Value scale = parameter(1, "the scale"), bias = parameter(2, "the bias");
  const Value old_mean = parameter(3, "the mean"), old_variance = parameter(4, "the variance");
  if (!is_training(node)) return like(batch_norm(b, x, scale, bias, old_mean, old_variance, epsilon), input);

  const AxisSet axes = is_spatial ? replaced(axes_from(x.rank(), 0), 1, 0) : one_axis(x.rank(), 0);
  const Normalized batch = standardize(b, x, axes, epsilon);
  const auto running = [&](Value current, Value old) {
    return over_first(b, {current, old},
                      [&](const Exprs& e) { return cast(e[1], e[0].type()) * momentum + e[0] * (1 - momentum); });
  };
  return {like(scale_and_shift(b, batch.y, scale, bias), input), like(running(batch.mean, old_mean), node.input(3)),
          like(running(batch.variance, old_variance), node.input(4)), like(batch.mean, node.input(3)),
          like(batch.variance, node.input(4))};
}

Outputs instance_normalization(OnnxNode& node) {
  return instance_norm(node.b, node.input(0), node.input(1), node.input(2), node.real("epsilon", kEpsilon));
}

Outputs group_normalization(OnnxNode& node) {
  const Value y =
      group_norm(node.b, stashed_input(node), node.get<int64_t>("num_groups"), node.input(1), node.input(2),
                 node.opset < 21 ? ParameterPer::group : ParameterPer::channel, node.real("epsilon", kEpsilon));
  return node.b.stored_as(y, node.input(0).dtype());
}

Normalized normalize_trailing_axes(OnnxNode& node, Normalizer normalizer) {
  const Value x = stashed_input(node);
  const AxisSet axes = axes_from(x.rank(), normalize_axis(node.integer("axis", -1), x.rank()));
  Normalized result = normalizer(node.b, x, axes, node.real("epsilon", kEpsilon));
  result.y = scale_and_shift(node.b, result.y, node.input(1), node.optional_input(2));
  return result;
}

Outputs layer_normalization(OnnxNode& node) {
  const Normalized result = normalize_trailing_axes(node, standardize);
  return {node.b.stored_as(result.y, node.input(0).dtype()), cast(node.b, result.mean, stash_type(node)),
          cast(node.b, result.inverse_deviation, stash_type(node))};
}

Outputs rms_normalization(OnnxNode& node) {
  const Normalized result = normalize_trailing_axes(node, divide_by_rms);
  return {node.b.stored_as(result.y, node.input(1).dtype()), cast(node.b, result.inverse_deviation, stash_type(node))};
}

Outputs skip_and_normalize(OnnxNode& node, Normalizer normalizer, Value beta, Value bias) {
  Builder& b = node.b;
  const DType dtype = node.input(0).dtype();
  const Value total =
      scale_and_shift(b, scale_and_shift(b, in_working_type(b, node.input(0)), {}, node.input(1)), {}, bias);
  const Normalized result = normalizer(b, total, one_axis(total.rank(), -1), node.real("epsilon", kFusedEpsilon));
  return {b.stored_as(scale_and_shift(b, result.y, node.input(2), beta), dtype), cast(b, result.mean, DType::f32),
          cast(b, result.inverse_deviation, DType::f32), b.stored_as(total, dtype)};
}

Outputs skip_layer_normalization(OnnxNode& node) {
  return skip_and_normalize(node, standardize, node.optional_input(3), node.optional_input(4));
}

Outputs skip_rms_normalization(OnnxNode& node) {
  return skip_and_normalize(node, divide_by_rms, {}, node.optional_input(3));
}

// `decode` gives the floats that all or part of the input at a position stands for.
Outputs embed_and_normalize(OnnxNode& node, Value positions, const std::function<Value(size_t, Value)>& decode) {
  Builder& b = node.b;
  const Value words = node.input(0), segments = node.optional_input(1), mask = node.optional_input(7);
  expect_rank(words, 2, "input_ids");
  const auto look_up = [&](size_t table, Value ids) {
    expect_rank(node.input(table), 2, "an embedding");
    return decode(table, gather(b, node.input(table), ids, 0));
  };
  if (!positions) positions = b.map({words.dim(1)}, [](const Dims& index) { return index[0]; });
  const Value embedded = look_up(2, words);
  Value total = scale_and_shift(b, in_working_type(b, embedded), {}, look_up(3, positions));
  if (segments) total = scale_and_shift(b, total, {}, look_up(4, segments));
  const Value y = standardize(b, total, one_axis(3, -1), node.real("epsilon", kFusedEpsilon)).y;

  node.integer("mask_index_type", 0);  // Only says whether the second output is there.
  if (mask) require_shape(b, mask, words.shape(), "the mask");
  const Value lengths = b.map({words.dim(0)}, [&](const Dims& row) {
    if (!mask) return constant(DType::i32, 0);
    return b.sum({words.dim(1)}, [&](const Dims& k) { return cast(equal(mask[{row[0], k[0]}], 1), DType::i32); });
  });
  const Value scaled = scale_and_shift(b, y, decode(5, node.input(5)), decode(6, node.input(6)));
  return {b.stored_as(scaled, embedded.dtype()), lengths, b.stored_as(total, embedded.dtype())};
}

Outputs embed_floats(OnnxNode& node) {
  return embed_and_normalize(node, node.optional_input(8), [](size_t, Value floats) { return floats; });
}

// Inputs 2 to 6 are quantized. Their five scales start at input 8, and their zero points follow.
Outputs embed_bytes(OnnxNode& node) {
  return embed_and_normalize(
      node, {}, [&](size_t position, Value codes) { return real_values(node, codes, position + 6, position + 11); });
}

Outputs lp_normalization(OnnxNode& node) {
  const Value x = node.input(0);
  const int64_t p = node.integer("p", 2);
  if (p != 1 && p != 2) throw Error(ErrorCode::model, "expected p to be 1 or 2, found {}", p);
  const Value norm = (p == 1 ? l1_norm : l2_norm)(node.b, x, one_axis(x.rank(), node.integer("axis", -1)));
  return over_first(node.b, {x, norm}, [](const Exprs& e) { return select(equal(e[1], 0), 0, e[0] / e[1]); });
}

Outputs mean_variance_normalization(OnnxNode& node) {
  constexpr double kLeastDeviation = 1e-9;
  const Value x = node.input(0);
  const std::vector<int64_t> axes = node.integers("axes", {0, 2, 3});
  const Normalized moments = standardize(
      node.b, x, axes.empty() ? axes_from(x.rank(), 0) : axis_set(node.b, x.rank(), {axes.begin(), axes.end()}), 0);
  return over_first(node.b, {x, moments.mean, moments.variance},
                    [&](const Exprs& e) { return (e[0] - e[1]) / (sqrt(e[2]) + kLeastDeviation); });
}

Outputs lrn(OnnxNode& node) {
  return local_response_norm(node.b, node.input(0), node.get<int64_t>("size"), node.real("alpha", 1e-4F),
                             node.real("beta", 0.75F), node.real("bias", 1));
}

const OperatorFamily kFamily{
    {"BatchNormalization", batch_normalization},
    {"InstanceNormalization", instance_normalization, kInFloat32},
    {"GroupNormalization", group_normalization},
    {"LayerNormalization", layer_normalization},
    {"RMSNormalization", rms_normalization},
    {"LpNormalization", lp_normalization, kInFloat32},
    {"MeanVarianceNormalization", mean_variance_normalization, kInFloat32},
    {"LRN", lrn, kInFloat32},

    // Not in the standard, but exporters write it in the default domain.
    {"SimplifiedLayerNormalization", rms_normalization},
    {"com.microsoft/LayerNormalization", layer_normalization},
    {"com.microsoft/SimplifiedLayerNormalization", rms_normalization},
    {"com.microsoft/SkipLayerNormalization", skip_layer_normalization},
    {"com.microsoft/SkipSimplifiedLayerNormalization", skip_rms_normalization},
    {"com.microsoft/EmbedLayerNormalization", embed_floats},
    {"com.microsoft/QEmbedLayerNormalization", embed_bytes, kPlain, 18},
};

}  // namespace
}  // namespace pliant::onnx_import::normalization_family
