#include "compiler/operators/random.h"

#include "compiler/operators/basic.h"
#include "compiler/operators/cumulative.h"
#include "compiler/operators/reduce.h"

namespace pliant {
namespace {

Value draw(Builder& b, const char* kernel, const Dims& shape, Seed seed) {
  const Dims key = seed ? Dims{*seed} : Dims();
  return b.library(kernel, {b.vector(key)}, {std::ssize(key), product(shape)}, {Type::tensor(DType::f64, shape)})[0];
}

}  // namespace

Value random_uniform(Builder& b, const Dims& shape, Seed seed) { return draw(b, "random_uniform", shape, seed); }
Value random_normal(Builder& b, const Dims& shape, Seed seed) { return draw(b, "random_normal", shape, seed); }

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
