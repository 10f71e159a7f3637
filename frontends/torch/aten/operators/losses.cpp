// Losses, which models also return as scores.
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

Result regression(Call& c) {
  const Value x = c.tensor();
  const auto loss = [&](const Exprs& e) {
    const Expr error = abs(e[0] - e[1]);
    if (!c.has("beta")) return c.name == "mse_loss" ? error * error : error;
    const double knee = c.number("beta");
    return select(error < knee, 0.5 * error * error / knee, error - 0.5 * knee) * (c.name == "huber_loss" ? knee : 1);
  };
  return reduced(c, elementwise(c.b, {x, c.operand("target", x.dtype())}, loss));
}

Result binary_entropy(Call& c) {
  constexpr double kLargestSurprise = 100;
  const Value x = c.tensor(), one = c.b.scalar(constant(x.dtype(), 1));
  const auto factor = [&](std::string_view name) { return c.has(name) ? c.operand(name, x.dtype()) : one; };
  const auto loss = [&](const Exprs& e) {
    const Expr if_true = c.name_has("logits") ? softplus(-e[0]) : min(-log(e[0]), kLargestSurprise);
    const Expr if_false = c.name_has("logits") ? softplus(e[0]) : min(-log1p(-e[0]), kLargestSurprise);
    return e[2] * (e[3] * e[1] * if_true + (1 - e[1]) * if_false);
  };
  return reduced(c,
                 elementwise(c.b, {x, c.operand("target", x.dtype()), factor("weight"), factor("pos_weight")}, loss));
}

Result classification(Call& c) {
  Value x = c.tensor(), labels = c.tensor("target");
  if (is_float(labels.dtype()) || c.number("label_smoothing") != 0)
    throw Error(ErrorCode::unsupported, "probabilities as targets and label smoothing are not supported");
  if (x.rank() == 1) x = unsqueeze(c.b, x, 0), labels = c.b.reshape(labels, {1});
  if (c.name == "cross_entropy_loss") x = log_softmax(c.b, x, one_axis(x.rank(), 1));
  const Value loss =
      negative_log_likelihood(c.b, x, labels, c.tensor("weight"), c.known("ignore_index"), reduction_in(c));
  return reduction_in(c) == LossReduction::none ? c.b.reshape(loss, c.shape("target")) : loss;
}

const OperatorFamily kFamily{
    {"mse_loss|l1_loss(Tensor self, Tensor target, int reduction=1)", regression, kInFloat32},
    {"smooth_l1_loss|huber_loss(Tensor self, Tensor target, int reduction=1, float beta=1)", regression, kInFloat32},
    {"binary_cross_entropy(Tensor self, Tensor target, Tensor? weight=None, int reduction=1)", binary_entropy,
     kInFloat32},
    {"binary_cross_entropy_with_logits(Tensor self, Tensor target, Tensor? weight=None, Tensor? pos_weight=None, int "
     "reduction=1)",
     binary_entropy, kInFloat32},
    {"nll_loss|nll_loss_nd|cross_entropy_loss(Tensor self, Tensor target, Tensor? weight=None, int reduction=1, int "
     "ignore_index=-100, float label_smoothing=0)",
     classification, kInFloat32},
};

}  // namespace
}  // namespace pliant::torch_import::losses_family
