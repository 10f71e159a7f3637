// Losses, which models also return as scores.
#include <numbers>

#include "compiler/operators/activations.h"
#include "compiler/operators/loss.h"
#include "compiler/operators/reduce.h"
#include "frontends/torch/aten/call.h"

namespace pliant::torch_import::losses_family {
namespace {

LossReduction reduction_in(Call& c) {
  if (c.known("reduction") == 0) return LossReduction::none;
  return c.known("reduction") == 1 ? LossReduction::mean : LossReduction::sum;
}

Value reduced(Call& c, Value losses) {
  if (reduction_in(c) == LossReduction::none) return losses;
  const AxisSet all = axes_from(losses.rank(), 0);
  return c.b.reshape(reduction_in(c) == LossReduction::mean ? mean(c.b, losses, all) : sum(c.b, losses, all), {});
}

Expr absolute_loss(Call&, const Expr& error) { return error; }
Expr squared_loss(Call&, const Expr& error) { return error * error; }

Expr smooth_loss(Call& c, const Expr& error) {
  const double knee = c.number("beta");
  return select(error < knee, 0.5 * error * error / knee, error - 0.5 * knee);
}

Expr huber_loss(Call& c, const Expr& error) { return smooth_loss(c, error) * c.number("beta"); }

Result regression(Call& c, Expr (*loss)(Call&, const Expr& error)) {
  const Value x = c.tensor();
  return reduced(c, elementwise(c.b, {x, c.operand("target", x.dtype())},
                                [&](const Exprs& e) { return loss(c, abs(e[0] - e[1])); }));
}

enum class Scores : uint8_t { as_given, logits };

Result binary_entropy(Call& c, Scores scores) {
  constexpr double kLargestSurprise = 100;
  const Value x = c.tensor(), one = c.b.scalar(constant(x.dtype(), 1));
  const auto factor = [&](std::string_view name) { return c.has(name) ? c.operand(name, x.dtype()) : one; };
  const auto loss = [&](const Exprs& e) {
    const Expr if_true = scores == Scores::logits ? softplus(-e[0]) : min(-log(e[0]), kLargestSurprise);
    const Expr if_false = scores == Scores::logits ? softplus(e[0]) : min(-log1p(-e[0]), kLargestSurprise);
    return e[2] * (e[3] * e[1] * if_true + (1 - e[1]) * if_false);
  };
  return reduced(c,
                 elementwise(c.b, {x, c.operand("target", x.dtype()), factor("weight"), factor("pos_weight")}, loss));
}

Result classification(Call& c, Scores scores) {
  Value x = c.tensor(), labels = c.tensor("target");
  if (is_float(labels.dtype()) || c.number("label_smoothing") != 0)
    throw Error(ErrorCode::unsupported, "probabilities as targets and label smoothing are not supported");
  if (x.rank() == 1) x = unsqueeze(c.b, x, 0), labels = c.b.reshape(labels, {1});
  if (scores == Scores::logits) x = log_softmax(c.b, x, one_axis(x.rank(), 1));
  const Value loss =
      negative_log_likelihood(c.b, x, labels, c.tensor("weight"), c.known("ignore_index"), reduction_in(c));
  return reduction_in(c) == LossReduction::none ? c.b.reshape(loss, c.shape("target")) : loss;
}

// `loss` is given an element of each of `operands`, which it may broadcast.
Value loss_of(Call& c, const Objects& operands, const std::function<Expr(const Exprs&)>& loss) {
  const DType dtype = c.tensor().dtype();
  Values all;
  for (const Object& operand : operands)
    all.push_back(cast(c.b, c.context.read(operand.as<TensorRef>("a tensor")), dtype));
  return reduced(c, elementwise(c.b, all, loss));
}

Result divergence(Call& c) {
  const bool is_logarithm = c.flag("log_target");
  return loss_of(c, {c["self"], c["target"]}, [&](const Exprs& e) {
    return is_logarithm ? exp(e[1]) * (e[1] - e[0]) : select(equal(e[1], 0), 0, e[1] * log(e[1])) - e[1] * e[0];
  });
}

Result soft_margin(Call& c) {
  return loss_of(c, {c["self"], c["target"]}, [](const Exprs& e) { return softplus(-e[0] * e[1]); });
}

Result ranking(Call& c) {
  return loss_of(c, {c["self"], c["input2"], c["target"]},
                 [&](const Exprs& e) { return max(c.number("margin") - e[2] * (e[0] - e[1]), 0); });
}

Result hinge(Call& c) {
  return loss_of(c, {c["self"], c["target"]}, [&](const Exprs& e) {
    return select(equal(e[1], 1), 0, max(c.number("margin") - e[0], 0)) + select(equal(e[1], -1), 0, e[0]);
  });
}

Result cosine_embedding(Call& c) {
  const Object cosines = c.apply("cosine_similarity", {c["self"], c["input2"], Integer{-1}});
  return loss_of(c, {cosines, c["target"]}, [&](const Exprs& e) {
    return select(equal(e[1], 1), 1 - e[0], select(equal(e[1], -1), max(e[0] - c.number("margin"), 0), 0));
  });
}

Result triplet(Call& c) {
  const auto apart = [&](std::string_view first, std::string_view second) {
    return c.apply("pairwise_distance", {c[first], c[second], c["p"], c["eps"]});
  };
  Object far = apart("self", "negative");
  if (c.flag("swap")) far = c.apply("minimum", {far, apart("positive", "negative")});
  return loss_of(c, {apart("self", "positive"), far},
                 [&](const Exprs& e) { return max(c.number("margin") + e[0] - e[1], 0); });
}

Result poisson_surprise(Call& c) {
  const bool is_logarithm = c.flag("log_input"), is_full = c.flag("full");
  return loss_of(c, {c["self"], c["target"]}, [&](const Exprs& e) {
    const Expr loss = is_logarithm ? exp(e[0]) - e[1] * e[0] : e[0] - e[1] * log(e[0] + c.number("eps"));
    const Expr stirling = e[1] * log(e[1]) - e[1] + 0.5 * log(2 * std::numbers::pi * e[1]);
    return is_full ? loss + select(e[1] > 1, stirling, 0) : loss;
  });
}

const OperatorFamily kFamily{
    {"kl_div(Tensor self, Tensor target, int reduction=1, *, bool log_target=False)", divergence, kInFloat32},
    {"soft_margin_loss(Tensor self, Tensor target, int reduction=1)", soft_margin, kInFloat32},
    {"margin_ranking_loss(Tensor self|input1, Tensor input2, Tensor target, float margin=0, int reduction=1)", ranking,
     kInFloat32},
    {"hinge_embedding_loss(Tensor self, Tensor target, float margin=1, int reduction=1)", hinge, kInFloat32},
    {"cosine_embedding_loss(Tensor self|input1, Tensor input2, Tensor target, float margin=0, int reduction=1)",
     cosine_embedding, kInFloat32},
    {"triplet_margin_loss(Tensor self|anchor, Tensor positive, Tensor negative, float margin=1, float p=2, float "
     "eps=1e-06, bool swap=False, int reduction=1)",
     triplet, kInFloat32},
    {"poisson_nll_loss(Tensor self, Tensor target, bool log_input, bool full, float eps, int reduction)",
     poisson_surprise, kInFloat32},
    {"(Tensor self, Tensor target, int reduction=1)",
     {{"mse_loss", with<regression, squared_loss>}, {"l1_loss", with<regression, absolute_loss>}},
     kInFloat32},
    {"(Tensor self, Tensor target, int reduction=1, float beta|delta=1)",
     {{"smooth_l1_loss", with<regression, smooth_loss>}, {"huber_loss", with<regression, huber_loss>}},
     kInFloat32},
    {"binary_cross_entropy(Tensor self, Tensor target, Tensor? weight=None, int reduction=1)",
     with<binary_entropy, Scores::as_given>, kInFloat32},
    {"binary_cross_entropy_with_logits(Tensor self, Tensor target, Tensor? weight=None, Tensor? pos_weight=None, int "
     "reduction=1)",
     with<binary_entropy, Scores::logits>, kInFloat32},
    {"(Tensor self, Tensor target, Tensor? weight=None, int reduction=1, int ignore_index=-100, float "
     "label_smoothing=0)",
     {{"nll_loss|nll_loss_nd", with<classification, Scores::as_given>},
      {"cross_entropy_loss", with<classification, Scores::logits>}},
     kInFloat32},
};

}  // namespace
}  // namespace pliant::torch_import::losses_family
