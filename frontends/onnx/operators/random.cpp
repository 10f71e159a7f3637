#include "compiler/operators/random.h"

#include "compiler/operators/basic.h"
#include "compiler/operators/operands.h"
#include "frontends/onnx/operands.h"

namespace pliant::onnx_import::random_family {
namespace {

Seed read_seed(OnnxNode& node) {
  const std::optional<float> seed = node.find<float>("seed");
  return seed ? Seed(saturating_integer<int64_t>(*seed)) : std::nullopt;
}

// The shape and the type are attributes, or those of the input.
Value stretched(OnnxNode& node, decltype(random_uniform) draw, double scale, double offset) {
  const Value like = node.optional_input(0);
  const Dims shape = like ? like.shape() : get_integers(node, "shape", 0, saturating::kMax);
  const DType dtype = node.dtype("dtype").value_or(like ? like.dtype() : DType::f32);
  if (!is_float(dtype)) throw Error(ErrorCode::model, "expected a float type for the result, found {}", dtype);
  const Value numbers = draw(node.b, shape, read_seed(node));
  return node.b.map(shape, [&](const Dims& i) { return cast(numbers[i] * scale + offset, dtype); });
}

Outputs uniform(OnnxNode& node) {
  const double low = node.real("low", 0);
  return stretched(node, random_uniform, node.real("high", 1) - low, low);
}

Outputs normal(OnnxNode& node) { return stretched(node, random_normal, node.real("scale", 1), node.real("mean", 0)); }

Outputs bernoulli(OnnxNode& node) {
  const Value p = node.input(0), draws = random_uniform(node.b, p.shape(), read_seed(node));
  const DType dtype = node.dtype("dtype").value_or(p.dtype());
  return node.b.map(p.shape(), [&](const Dims& i) { return cast(draws[i] < cast(p[i], DType::f64), dtype); });
}

Outputs multinomial(OnnxNode& node) {
  const Value classes = draw_classes(node.b, node.input(0), node.integer("sample_size", 1), read_seed(node));
  return cast(node.b, classes, node.dtype("dtype").value_or(DType::i32));
}

Outputs dropout(OnnxNode& node) {
  Builder& b = node.b;
  const Value x = node.input(0), given_ratio = node.optional_input(1), is_training = node.optional_input(2);
  const double usual_ratio = node.opset < 12 ? node.real("ratio", 0.5F) : 0.5;
  const bool always_trains = node.opset < 7 && !node.flag("is_test", true);
  const DType mask_type = node.opset < 10 ? x.dtype() : DType::boolean;
  const Seed seed = node.find<int64_t>("seed");
  const auto drop = [&] {
    const Expr ratio = cast(given_ratio ? b.reshape(given_ratio, {})[{}] : Expr(usual_ratio), DType::f64);
    b.require(computed(b, (ratio >= 0) & (ratio < 1)), "expected a ratio of at least 0 and below 1");
    const Value draws = random_uniform(b, x.shape(), seed);
    const Value mask = b.map(x.shape(), [&](const Dims& i) { return draws[i] >= ratio; });
    const auto kept = [&](const Dims& i) {
      return cast(select(mask[i], cast(x[i], DType::f64) / (1 - ratio), 0), x.dtype());
    };
    return Values{b.map(x.shape(), kept), cast(b, mask, mask_type)};
  };
  const auto pass = [&] { return Values{x, fill(b, x.shape(), constant(mask_type, 1))}; };
  return b.branch(is_training ? b.element(is_training) : Dim(always_trains), drop, pass);
}

const OperatorFamily kFamily{
    {"RandomUniform", uniform}, {"RandomUniformLike", uniform}, {"RandomNormal", normal}, {"RandomNormalLike", normal},
    {"Bernoulli", bernoulli},   {"Multinomial", multinomial},   {"Dropout", dropout},
};

}  // namespace
}  // namespace pliant::onnx_import::random_family
