#include "compiler/operators/loss.h"

#include "compiler/operators/basic.h"
#include "compiler/operators/operands.h"
#include "compiler/operators/reduce.h"

namespace pliant {

Value negative_log_likelihood(Builder& b, Value log_probabilities, Value labels, Value weights,
                              std::optional<int64_t> ignored_label, LossReduction reduction) {
  const Dim classes = log_probabilities.dim(1);
  const Dims shape = removed(log_probabilities.shape(), 1);
  require_shape(b, labels, shape, "the labels");
  if (weights) require_shape(b, weights, {classes}, "the weights");

  const auto counts = [&](const Dims& index) {
    return ignored_label ? not_equal(cast(labels[index], DType::i64), *ignored_label) : constant(DType::boolean, 1);
  };
  const Value counted = b.map(shape, [&](const Dims& index) { return select(counts(index), labels[index], 0); });
  require_between(b, counted, 0, classes - 1, "the labels");  // They do not count from the end.
  const auto label = [&](const Dims& index) { return b.checked(counted[index], classes); };
  const auto weight = [&](const Dims& index) {
    return select(counts(index), weights ? weights.at({label(index)}) : constant(log_probabilities.dtype(), 1), 0);
  };
  const Value losses = b.map(shape, [&](const Dims& index) {
    return select(counts(index), -log_probabilities.at(inserted(as_exprs(index), 1, label(index))) * weight(index), 0);
  });
  if (reduction == LossReduction::none) return losses;

  const auto total = [&](Value x) { return b.reshape(sum(b, x, axes_from(x.rank(), 0)), {}); };
  if (reduction == LossReduction::sum) return total(losses);
  return elementwise(b, {total(losses), total(b.map(shape, weight))}, [](const Exprs& e) { return e[0] / e[1]; });
}

}  // namespace pliant
