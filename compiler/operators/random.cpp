#include "compiler/operators/random.h"

#include <numbers>

#include "compiler/operators/basic.h"
#include "compiler/operators/cumulative.h"
#include "compiler/operators/reduce.h"

namespace pliant {
namespace {

Value draw(Builder& b, const char* kernel, const Dims& shape, Seed seed) {
  const Dims key = seed ? Dims{*seed} : Dims();
  return b.library(kernel, {b.vector(key)}, {std::ssize(key), product(shape)}, {Type::tensor(DType::f64, shape)})[0];
}

Value draw_for_each(Builder& b, const char* kernel, const Values& parameters) {
  const Dims& shape = parameters[0].shape();
  return b.library(kernel, parameters, {product(shape)}, {Type::tensor(DType::f64, shape)})[0];
}

}  // namespace

Value random_uniform(Builder& b, const Dims& shape, Seed seed) { return draw(b, "random_uniform", shape, seed); }

Value random_normal(Builder& b, const Dims& shape, Seed seed) {
  if (seed) return draw(b, "random_normal", shape, seed);
  // Box and Muller's method rejects nothing, so it is vectorized.
  return over_first(b, {random_uniform(b, shape, seed), random_uniform(b, shape, seed)},
                    [](const Exprs& e) { return sqrt(-2 * log(1 - e[0])) * cos(std::numbers::pi * e[1]); });
}

Value random_gamma(Builder& b, Value shapes) { return draw_for_each(b, "random_gamma", {shapes}); }
Value random_poisson(Builder& b, Value rates) { return draw_for_each(b, "random_poisson", {rates}); }

Value random_binomial(Builder& b, Value trials, Value chances) {
  const Dims shape = broadcast_shapes(b, trials.shape(), chances.shape());
  return draw_for_each(b, "random_binomial", {broadcast_to(b, trials, shape), broadcast_to(b, chances, shape)});
}

Value draw_classes(Builder& b, Value logits, const Dim& count, Seed seed) {
  expect_rank(logits, 2, "the input");
  const Dim classes = logits.dim(1);
  b.require(less(0, classes), "expected at least one class, found none");
  const Value totals = cumulative(b, softmax(b, cast(b, logits, DType::f64), one_axis(2, 1)), 1, {});
  const Value draws = random_uniform(b, {logits.dim(0), count}, seed);
  return b.map(draws.shape(), [&](const Dims& i) {
    const Expr reach = draws[i] * totals[{i[0], classes - 1}];
    return b.sum({classes}, [&](const Dims& c) { return cast(totals[{i[0], c[0]}] <= reach, DType::i64); });
  });
}

}  // namespace pliant
