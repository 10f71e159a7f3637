// Every run draws new numbers, which are not those of PyTorch's generator.
#include "compiler/operators/random.h"

#include <cfloat>
#include <numbers>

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

// The shape of the draws.
Dims shape_in(Call& c) {
  if (!c.has("size")) return c.shape();
  require_sizes(c.b, c.integers("size"), "the shape");
  return c.integers("size");
}

DType type_in(Call& c, DType otherwise) { return c.dtype(c.has("self") ? c.ref().dtype : otherwise); }
Expr parameter(Call& c, std::string_view name) { return c.scalar(name, DType::f64); }

// A number of the distribution from a uniform or a normal one.
using Transform = Expr (*)(Call&, const Expr&);

Result transformed(Call& c, Value (*draw)(Builder&, const Dims&, Seed), Transform transform) {
  return over_first(c.b, {draw(c.b, shape_in(c), std::nullopt)},
                    [&](const Exprs& e) { return cast(transform(c, e[0]), type_in(c, DType::f32)); });
}

Expr unchanged(Call&, const Expr& x) { return x; }

// Only as many bits as the type has, so that rounding cannot give 1.
Expr fraction(Call& c, const Expr& unit) {
  const DType dtype = type_in(c, DType::f32);
  if (dtype == DType::f64) return unit;
  const double steps = dtype == DType::bf16 ? 0x1p8 : (dtype == DType::f16 ? 0x1p11 : 0x1p24);
  return floor(unit * steps) / steps;
}

Expr uniform(Call& c, const Expr& unit) {
  return parameter(c, "from") + fraction(c, unit) * (parameter(c, "to") - parameter(c, "from"));
}

Expr exponential(Call& c, const Expr& unit) { return -log1p(-unit) / parameter(c, "lambd"); }
Expr geometric(Call& c, const Expr& unit) { return floor(log1p(-unit) / log1p(-parameter(c, "p"))) + 1; }
Expr log_normal(Call& c, const Expr& x) { return exp(parameter(c, "mean") + x * parameter(c, "std")); }

Expr cauchy(Call& c, const Expr& unit) {
  return parameter(c, "median") + parameter(c, "sigma") * apply(Operation::tan, {std::numbers::pi * (unit - 0.5)});
}

// What `random_` goes up to by default.
int64_t largest_whole(DType dtype) {
  if (dtype == DType::boolean) return 1;
  if (is_half(dtype)) return dtype == DType::f16 ? 1 << 11 : 1 << 8;
  if (is_float(dtype)) return int64_t{1} << (dtype == DType::f32 ? 24 : 53);
  return INT64_MAX >> std::max<int64_t>(63 - 8 * static_cast<int64_t>(size_of(dtype)) + (is_signed(dtype) ? 1 : 0), 0);
}

Result whole_numbers(Call& c) {
  const DType dtype = type_in(c, DType::i64);
  const Expr low = c.scalar("low", DType::i64);
  if (c.has("high"))
    c.b.require(computed(c.b, low < c.scalar("high", DType::i64)), "expected a range of at least one number");
  const auto as_bits = [](const Expr& x) { return bitcast(x, DType::u64); };
  const Expr end = c.has("high") ? as_bits(c.scalar("high", DType::i64)) : as_bits(Dim(largest_whole(dtype))) + 1;
  const Expr count = end - as_bits(low);
  const Dims shape = shape_in(c);
  const Values halves{random_uniform(c.b, shape, std::nullopt), random_uniform(c.b, shape, std::nullopt)};
  return over_first(c.b, halves, [&](const Exprs& e) {
    const Expr bits = cast(e[0] * 0x1p32, DType::u64) << 32 | cast(e[1] * 0x1p32, DType::u64);
    return cast(bitcast(as_bits(low) + select(equal(count, 0), bits, rem(bits, count)), DType::i64), dtype);
  });
}

Result permutation(Call& c) {
  const Dim count = c.integer("n");
  require_sizes(c.b, {count}, "the length");
  const Value order = top_k(c.b, random_uniform(c.b, {count}, std::nullopt), count, 0, false).indices;
  return cast(c.b, order, c.dtype(DType::i64));
}

void require_all(Builder& b, Value x, Expr (*holds)(const Expr&), std::string message) {
  b.require(b.element(reduce(b, Operation::reduce_min, x, axes_from(x.rank(), 0), holds)), std::move(message));
}

Value normal(Call& c) {
  const Value mean = c.operand("mean", DType::f64), spread = c.operand("std", DType::f64);
  require_all(c.b, spread, [](const Expr& e) { return e >= 0; }, "expected a standard deviation of at least 0");
  const bool has_shape = c.has("self") || c.has("size");
  const Dims shape = has_shape ? shape_in(c) : broadcast_shapes(c.b, mean.shape(), spread.shape());
  const DType dtype = type_in(c, has_shape ? DType::f32 : result_type(c.context, {c["mean"], c["std"]}));
  return over_first(c.b, {random_normal(c.b, shape, std::nullopt), mean, spread},
                    [&](const Exprs& e) { return cast(e[1] + e[0] * e[2], dtype); });
}

Result fill_with_normal(Call& c) {
  c.context.write(c.ref(), normal(c));
  return c["self"];
}

Result bernoulli(Call& c) {
  const Value odds = c.operand(c.has("p") ? "p" : "self", DType::f64);
  require_all(c.b, odds, [](const Expr& e) { return (e >= 0) & (e <= 1); }, "expected probabilities from 0 to 1");
  return over_first(c.b, {random_uniform(c.b, c.shape(), std::nullopt), broadcast_to(c.b, odds, c.shape())},
                    [&](const Exprs& e) { return cast(e[0] < e[1], c.ref().dtype); });
}

double smallest_normal(DType dtype) { return dtype == DType::f64 ? DBL_MIN : FLT_MIN; }

// As in PyTorch, it is never 0, so that it has a logarithm.
Value gamma_in(Call& c, DType dtype) {
  return over_first(c.b, {random_gamma(c.b, c.operand("self", DType::f64))},
                    [&](const Exprs& e) { return cast(max(e[0], smallest_normal(dtype)), dtype); });
}

Result dirichlet(Call& c) {
  const DType dtype = c.ref().dtype;
  const Value parts = gamma_in(c, DType::f64);
  return over_first(c.b, {parts, sum(c.b, parts, one_axis(parts.rank(), -1))}, [&](const Exprs& e) {
    return cast(clamp(e[0] / e[1], smallest_normal(dtype), 1 - (dtype == DType::f64 ? 0x1p-53 : 0x1p-24)), dtype);
  });
}

Result poisson(Call& c) { return cast(c.b, random_poisson(c.b, c.operand("self", DType::f64)), c.ref().dtype); }

Result binomial(Call& c) {
  return cast(c.b, random_binomial(c.b, c.operand("count", DType::f64), c.operand("prob", DType::f64)),
              c.ref("count").dtype);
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

constexpr Translation kFractions = with<transformed, random_uniform, fraction>;
constexpr Translation kNormals = with<transformed, random_normal, unchanged>;

const OperatorFamily kFamily{
    {"dropout|feature_dropout|alpha_dropout|feature_alpha_dropout(Tensor input, float p, bool train)", dropout},
    {"(int[] size, *, int? dtype=None)", {{"rand", kFractions}, {"randn", kNormals}}},
    {"(Tensor self, *, int? dtype=None, int? memory_format=None)",
     {{"rand_like", kFractions}, {"randn_like", kNormals}}},
    {"uniform(Tensor self, float from=0, float to=1)", with<transformed, random_uniform, uniform>},
    {"exponential(Tensor self, float lambd=1)", with<transformed, random_uniform, exponential>},
    {"geometric(Tensor self, float p)", with<transformed, random_uniform, geometric>},
    {"cauchy(Tensor self, float median=0, float sigma=1)", with<transformed, random_uniform, cauchy>},
    {"log_normal(Tensor self, float mean=1, float std=2)", with<transformed, random_normal, log_normal>},
    {"randint(Operand high, list size, *, int? dtype=None, int low=0)", whole_numbers},
    {"randint(Operand low, Operand high, list size, *, int? dtype=None)", whole_numbers},
    {"randint_like(Tensor self, Operand high, *, int? dtype=None, int? memory_format=None, int low=0)", whole_numbers},
    {"randint_like(Tensor self, int low, int high, *, int? dtype=None, int? memory_format=None)", whole_numbers},
    {"random(Tensor self, int? high|to=None, *, int low|from=0)", whole_numbers},
    {"random(Tensor self, int low, int? high|to)", whole_numbers},
    {"randperm(int n, *, int? dtype=None)", permutation},
    {"normal(Operand mean, Operand std=1, int[]? size=None, *, int? dtype=None)", with<normal>},
    {"(Tensor self, float mean=0, float std=1)", {{"normal_", fill_with_normal}, {"normal_functional", with<normal>}}},
    {"bernoulli(Tensor self, Operand? p=None)", bernoulli},
    {"bernoulli_(Tensor self, Operand p=0.5)",
     [](Call& c) -> Result { return c.apply("copy_", {c["self"], c.apply("bernoulli", c.values())}); }},
    {"(Tensor self, Any generator=None)",
     {{"_standard_gamma", [](Call& c) -> Result { return gamma_in(c, c.ref().dtype); }},
      {"_sample_dirichlet", dirichlet},
      {"poisson", poisson}}},
    {"binomial(Tensor count, Tensor prob, Any generator=None)", binomial},
    {"multinomial(Tensor self, int num_samples, bool replacement=False)", multinomial, kInFloat32},
};

}  // namespace
}  // namespace pliant::torch_import::random_family
