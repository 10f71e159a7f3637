// Losses and optimizers.
#include "compiler/operators/basic.h"
#include "compiler/operators/loss.h"
#include "compiler/operators/reduce.h"
#include "frontends/onnx/operator.h"

namespace pliant::onnx_import::training_family {
namespace {

Value loss_of(OnnxNode& node, Value log_probabilities) {
  const std::string name = node.choice("reduction", {"mean", "sum", "none"});
  const LossReduction reduction =
      name == "mean" ? LossReduction::mean : (name == "sum" ? LossReduction::sum : LossReduction::none);
  return negative_log_likelihood(node.b, log_probabilities, node.input(1), node.optional_input(2),
                                 node.find<int64_t>("ignore_index"), reduction);
}

Outputs cross_entropy(OnnxNode& node) {
  const Value log_probabilities = log_softmax(node.b, node.input(0), one_axis(node.input(0).rank(), 1));
  return {loss_of(node, log_probabilities), log_probabilities};
}

// One element of what an optimizer is given.
struct Update {
  Expr rate;
  Expr step;
  Expr x;
  Expr gradient;  // With the regularization term.
  Exprs state;
};

// The inputs are the rate, the step, all tensors, all their gradients, and then each kind of state for all of them.
// `rule` gives the new tensor and its new states, which the outputs hold in the same order.
Outputs optimize(OnnxNode& node, size_t states, const std::function<Exprs(const Update&)>& rule) {
  Builder& b = node.b;
  const Value rate = b.reshape(node.input(0), {}), step = b.reshape(node.input(1), {});
  const size_t kinds = 2 + states, count = (node.inputs.size() - 2) / kinds;
  if (node.inputs.size() != 2 + count * kinds || node.output_count() != count * (1 + states))
    throw Error(ErrorCode::model, "expected 2 + {}n inputs and {}n outputs, found {} and {}", kinds, 1 + states,
                node.inputs.size(), node.output_count());
  const double regularization = node.real("norm_coefficient", 0);
  Values results;
  for (size_t output = 0; output < node.output_count(); ++output) {
    Values operands;
    for (size_t kind = 0; kind < kinds; ++kind) operands.push_back(node.input(2 + kind * count + output % count));
    results.push_back(elementwise(b, operands, [&](const Exprs& e) {
      return rule({.rate = cast(rate[{}], e[0].type()),
                   .step = cast(step[{}], e[0].type()),
                   .x = e[0],
                   .gradient = regularization * e[0] + e[1],
                   .state = {e.begin() + 2, e.end()}})[output / count];
    }));
  }
  return results;
}

Outputs adagrad(OnnxNode& node) {
  const double decay = node.real("decay_factor", 0), epsilon = node.real("epsilon", 1e-6F);
  return optimize(node, 1, [&](const Update& u) {
    const Expr squares = u.state[0] + u.gradient * u.gradient;
    return Exprs{u.x - u.rate / (1 + u.step * decay) * u.gradient / (sqrt(squares) + epsilon), squares};
  });
}

Outputs momentum(OnnxNode& node) {
  const double alpha = node.get<float>("alpha"), beta = node.get<float>("beta");
  const bool is_nesterov = node.choice("mode", {"standard", "nesterov"}) == "nesterov";
  return optimize(node, 1, [&](const Update& u) {
    const Expr velocity = alpha * u.state[0] + select(u.step > 0, beta * u.gradient, u.gradient);
    return Exprs{u.x - u.rate * (is_nesterov ? u.gradient + alpha * velocity : velocity), velocity};
  });
}

Outputs adam(OnnxNode& node) {
  const double alpha = node.real("alpha", 0.9F), beta = node.real("beta", 0.999F);
  const double epsilon = node.real("epsilon", 1e-6F), decay = node.real("norm_coefficient_post", 0);
  return optimize(node, 2, [&](const Update& u) {
    const Expr velocity = alpha * u.state[0] + (1 - alpha) * u.gradient;
    const Expr squares = beta * u.state[1] + (1 - beta) * u.gradient * u.gradient;
    const Expr rate = select(u.step > 0, u.rate * sqrt(1 - pow(beta, u.step)) / (1 - pow(alpha, u.step)), u.rate);
    return Exprs{(1 - decay) * (u.x - rate * velocity / (sqrt(squares) + epsilon)), velocity, squares};
  });
}

const OperatorFamily kFamily{
    {"NegativeLogLikelihoodLoss", [](OnnxNode& node) -> Outputs { return loss_of(node, node.input(0)); }, kInFloat32},
    {"SoftmaxCrossEntropyLoss", cross_entropy, kInFloat32},
    {"ai.onnx.preview.training/Adagrad", adagrad},
    {"ai.onnx.preview.training/Momentum", momentum},
    {"ai.onnx.preview.training/Adam", adam},
};

}  // namespace
}  // namespace pliant::onnx_import::training_family
