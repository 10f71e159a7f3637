// Losses, which models also return as scores.
#include <limits>
#include <numbers>

#include "compiler/operators/activations.h"
#include "compiler/operators/loss.h"
#include "compiler/operators/normalization.h"
#include "compiler/operators/operands.h"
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
  const Expr knee = c.scalar("beta", error.type());
  return select(error < knee, 0.5 * error * error / knee, error - 0.5 * knee);
}

Expr huber_loss(Call& c, const Expr& error) {
  const Expr knee = c.scalar("delta", error.type());
  return select(error < knee, 0.5 * error * error, knee * (error - 0.5 * knee));
}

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

// The negated sum over the classes of `terms` [N, C, ...], each with the weight of its class.
Value surprise_of_all_classes(Call& c, Value terms) {
  const Value weighted = scale_and_shift(c.b, terms, per_channel(c.b, c.tensor("weight"), terms, "the weights"), {});
  const Value totals = pick(c.b, sum(c.b, weighted, one_axis(terms.rank(), 1)), 1, 0);
  return over_first(c.b, {totals}, [](const Exprs& e) { return -e[0]; });
}

Value loss_for_probabilities(Call& c, Value x, Value target, const Expr& smoothing) {
  require_shape(c.b, target, x.shape(), "the probabilities");
  const Value terms = over_first(c.b, {x, cast(c.b, target, x.dtype())}, [&](const Exprs& e) {
    return e[0] * (e[1] * (1 - smoothing) + smoothing / cast(x.dim(1), x.dtype()));
  });
  return reduced(c, surprise_of_all_classes(c, terms));
}

Value loss_for_labels(Call& c, Value x, Value labels, const Expr& smoothing) {
  if (is_float(labels.dtype())) throw Error(ErrorCode::model, "expected integers as labels, found {}", labels.type());
  constexpr int64_t kIgnored = std::numeric_limits<int32_t>::min();
  labels = over_first(c.b, {cast(c.b, labels, DType::i64)},
                      [&](const Exprs& e) { return select(equal(e[0], c.integer("ignore_index")), kIgnored, e[0]); });
  const auto surprise = [&](Value scores, LossReduction reduction) {
    return negative_log_likelihood(c.b, scores, labels, c.tensor("weight"), kIgnored, reduction);
  };
  if (c.number_if_known("label_smoothing") == 0) return surprise(x, reduction_in(c));
  const Value losses =
      over_first(c.b, {surprise(x, LossReduction::none), surprise_of_all_classes(c, x), labels}, [&](const Exprs& e) {
        const Expr spread = e[1] * (smoothing / cast(x.dim(1), x.dtype()));
        return (1 - smoothing) * e[0] + select(not_equal(e[2], kIgnored) & (smoothing > 0), spread, 0);
      });
  if (reduction_in(c) != LossReduction::mean) return reduced(c, losses);
  const Value total_weight = surprise(fill(c.b, x.shape(), constant(x.dtype(), -1)), LossReduction::sum);
  return over_first(c.b, {c.b.reshape(sum(c.b, losses, axes_from(losses.rank(), 0)), {}), total_weight},
                    [](const Exprs& e) { return e[0] / e[1]; });
}

Result classification(Call& c, Scores scores) {
  Value x = c.tensor(), target = c.tensor("target");
  const bool has_probabilities = scores == Scores::logits && is_float(target.dtype()), is_single = x.rank() == 1;
  const Dims shape = has_probabilities ? Dims() : target.shape();
  if (is_single) {
    x = unsqueeze(c.b, x, 0);
    target = has_probabilities ? unsqueeze(c.b, target, 0) : c.b.reshape(target, {1});
  }
  if (scores == Scores::logits) x = log_softmax(c.b, x, one_axis(x.rank(), 1));
  const Expr smoothing = c.scalar("label_smoothing", x.dtype());
  c.b.require(computed(c.b, smoothing <= 1), "expected a `label_smoothing` of at most 1");
  const Value loss = (has_probabilities ? loss_for_probabilities : loss_for_labels)(c, x, target, max(smoothing, 0));
  return is_single && reduction_in(c) == LossReduction::none ? c.b.reshape(loss, shape) : loss;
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
                 [&](const Exprs& e) { return max(c.scalar("margin", e[0].type()) - e[2] * (e[0] - e[1]), 0); });
}

Result hinge(Call& c) {
  return loss_of(c, {c["self"], c["target"]}, [&](const Exprs& e) {
    return select(equal(e[1], 1), 0, max(c.scalar("margin", e[0].type()) - e[0], 0)) + select(equal(e[1], -1), 0, e[0]);
  });
}

Result cosine_embedding(Call& c) {
  const Object cosines = c.apply("cosine_similarity", {c["self"], c["input2"], Integer{-1}});
  return loss_of(c, {cosines, c["target"]}, [&](const Exprs& e) {
    return select(equal(e[1], 1), 1 - e[0], select(equal(e[1], -1), max(e[0] - c.scalar("margin", e[0].type()), 0), 0));
  });
}

Result triplet(Call& c) {
  const auto apart = [&](std::string_view first, std::string_view second) {
    return c.apply("pairwise_distance", {c[first], c[second], c["p"], c["eps"]});
  };
  Object far = apart("self", "negative");
  if (c.flag("swap")) far = c.apply("minimum", {far, apart("positive", "negative")});
  return loss_of(c, {apart("self", "positive"), far},
                 [&](const Exprs& e) { return max(c.scalar("margin", e[0].type()) + e[0] - e[1], 0); });
}

Result poisson_surprise(Call& c) {
  const bool is_logarithm = c.flag("log_input"), is_full = c.flag("full");
  return loss_of(c, {c["self"], c["target"]}, [&](const Exprs& e) {
    const Expr loss = is_logarithm ? exp(e[0]) - e[1] * e[0] : e[0] - e[1] * log(e[0] + c.scalar("eps", e[0].type()));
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
    {"smooth_l1_loss(Tensor self, Tensor target, int reduction=1, float beta=1)", with<regression, smooth_loss>,
     kInFloat32},
    {"huber_loss(Tensor self, Tensor target, int reduction=1, float delta=1)", with<regression, huber_loss>,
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
