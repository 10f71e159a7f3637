// Every run draws new numbers, which are not those of PyTorch's generator.
#include "compiler/operators/random.h"

#include "compiler/operators/operands.h"
#include "compiler/operators/reduce.h"
#include "compiler/operators/search.h"
#include "frontends/torch/aten/promotion.h"

namespace pliant::torch_import::random_family {
namespace {

Result dropout(Call& c) {
  if (c.flag("train") && c.number("p") > 0) refuse_training();
  return c["input"];
}

enum class Distribution : uint8_t { uniform, whole, normal };

Result draw(Call& c, Distribution distribution) {
  const Dims shape = c.has("self") ? c.shape() : c.integers("size");
  require_sizes(c.b, shape, "the shape");
  const bool is_whole = distribution == Distribution::whole, is_normal = distribution == Distribution::normal;
  const DType dtype = c.dtype(c.has("self") ? c.ref().dtype : (is_whole ? DType::i64 : DType::f32));
  const Expr first = c.scalar("first", DType::f64), second = c.scalar("second", DType::f64);
  if (is_whole) c.b.require(computed(c.b, first < second), "expected a range of at least one number");
  const Value drawn = (is_normal ? random_normal : random_uniform)(c.b, shape, std::nullopt);
  return over_first(c.b, {drawn}, [&](const Exprs& e) {
    if (is_normal) return cast(first + e[0] * second, dtype);
    // 24 bits, so that rounding to f32 cannot give 1.
    const Expr unit = dtype == DType::f32 ? floor(e[0] * 0x1p24) * 0x1p-24 : e[0],
               value = first + unit * (second - first);
    return cast(is_whole ? floor(value) : value, dtype);
  });
}

Result exponential(Call& c) {
  return over_first(c.b, {random_uniform(c.b, c.shape(), std::nullopt)},
                    [&](const Exprs& e) { return cast(-log1p(-e[0]) / c.scalar("lambd", DType::f64), c.ref().dtype); });
}

Result normal(Call& c) {
  const Values given{c.operand("mean", DType::f64), c.operand("std", DType::f64)};
  const Dims shape = c.has("self") ? c.shape() : broadcast_shapes(c.b, given[0].shape(), given[1].shape());
  const DType dtype = c.has("self") ? c.ref().dtype : result_type(c.context, c.values());
  const Value drawn = over_first(c.b, {random_normal(c.b, shape, std::nullopt), given[0], given[1]},
                                 [&](const Exprs& e) { return cast(e[1] + e[0] * e[2], dtype); });
  if (!c.has("self")) return drawn;
  c.context.write(c.ref(), drawn);
  return c["self"];
}

Result bernoulli(Call& c) {
  const Value odds = c.has("p") ? c.b.scalar(c.scalar("p", DType::f64)) : cast(c.b, c.tensor(), DType::f64);
  return over_first(c.b, {random_uniform(c.b, c.shape(), std::nullopt), odds},
                    [&](const Exprs& e) { return cast(e[0] < e[1], c.ref().dtype); });
}

Result multinomial(Call& c) {
  const Value weights = c.tensor();
  const Dim count = c.integer("num_samples");
  require_sizes(c.b, {count}, "the number of samples");
  const Value rows = weights.rank() == 1 ? unsqueeze(c.b, weights, 0) : weights;
  const Value is_usable = over_first(c.b, {rows, sum(c.b, rows, one_axis(rows.rank(), 1))},
                                     [](const Exprs& e) { return (e[0] >= 0) & (e[1] > 0) & (e[1] < HUGE_VAL); });
  c.b.require(c.b.element(reduce(c.b, Operation::reduce_min, is_usable, axes_from(rows.rank(), 0))),
              "expected finite weights, none below 0 and some above");
  Value drawn;
  if (c.flag("replacement")) {
    drawn = draw_classes(c.b, over_first(c.b, {rows}, [](const Exprs& e) { return log(e[0]); }), count, std::nullopt);
  } else {
    // Each class gets an exponential waiting time, and the first to arrive are taken.
    const Value times = over_first(c.b, {random_uniform(c.b, rows.shape(), std::nullopt), rows},
                                   [](const Exprs& e) { return -log1p(-e[0]) / cast(e[1], DType::f64); });
    drawn = top_k(c.b, times, count, 1, false).indices;
  }
  return c.b.reshape(drawn, replaced(weights.shape(), weights.rank() - 1, count));
}

const OperatorFamily kFamily{
    {"dropout|feature_dropout|alpha_dropout|feature_alpha_dropout(Tensor input, float p, bool train)", dropout},
    {"(int[] size, *, int? dtype=None, int first=0, int second=1)",
     {{"rand", with<draw, Distribution::uniform>}, {"randn", with<draw, Distribution::normal>}}},
    {"(Tensor self, *, int? dtype=None, int? memory_format=None, int first=0, int second=1)",
     {{"rand_like", with<draw, Distribution::uniform>}, {"randn_like", with<draw, Distribution::normal>}}},
    {"uniform(Tensor self, float first=0, float second=1)", with<draw, Distribution::uniform>},
    {"randint(int second, list size, *, int? dtype=None, int first=0)", with<draw, Distribution::whole>},
    {"randint(int first, int second, list size, *, int? dtype=None)", with<draw, Distribution::whole>},
    {"exponential(Tensor self, float lambd=1)", exponential},
    {"normal(Operand mean, Operand std=1)", normal},
    {"normal_(Tensor self, float mean=0, float std=1)", normal},
    {"bernoulli(Tensor self, float? p=None)", bernoulli},
    {"multinomial(Tensor self, int num_samples, bool replacement=False)", multinomial, kInFloat32},
};

}  // namespace
}  // namespace pliant::torch_import::random_family
