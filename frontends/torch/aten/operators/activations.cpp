#include "compiler/operators/activations.h"

#include "compiler/operators/normalization.h"
#include "compiler/operators/reduce.h"
#include "frontends/torch/aten/promotion.h"

namespace pliant::torch_import::activations_family {
namespace {

template <Expr (*kFunction)(Call&, const Expr&)>
Result each(Call& c) {
  return pointwise(c, {c["self"]}, Domain::any, [&](const Exprs& e) { return kFunction(c, e[0]); });
}

Expr rectify(Call&, const Expr& x) { return relu(x); }
Expr rectify_to_six(Call&, const Expr& x) { return clamp(x, 0, 6); }
Expr leak(Call& c, const Expr& x) { return parametric_relu(x, c.scalar("negative_slope", x.type())); }
Expr hard_tanh(Call& c, const Expr& x) {
  return clamp(x, c.scalar("min_val", x.type()), c.scalar("max_val", x.type()));
}
Expr sigmoid_of_lines(Call&, const Expr& x) { return hard_sigmoid(x, 1.0 / 6, 0.5); }
Expr swish_of_lines(Call&, const Expr& x) { return hard_swish(x); }
Expr silu(Call&, const Expr& x) { return swish(x); }
Expr smooth_mish(Call&, const Expr& x) { return mish(x); }
Expr log_sigmoid(Call&, const Expr& x) { return -softplus(-x); }
Expr continuous_elu(Call& c, const Expr& x) {
  const Expr alpha = c.scalar("alpha", x.type());
  return select(x < 0, alpha * expm1(x / alpha), x);
}
Expr scaled_elu(Call&, const Expr& x) { return selu(x, 1.6732632423543772, 1.0507009873554805); }
Expr gaussian(Call& c, const Expr& x) {
  return c.choice("approximate", {"none", "tanh"}) == 0 ? gelu(x) : tanh_gelu(x);
}

Expr exponential(Call& c, const Expr& x) {
  return select(x > 0, x, c.scalar("alpha", x.type()) * expm1(x * c.scalar("input_scale", x.type()))) *
         c.scalar("scale", x.type());
}

Expr soft_plus(Call& c, const Expr& x) {
  const Expr scaled = x * c.scalar("beta", x.type());
  return select(scaled > c.scalar("threshold", x.type()), x, softplus(scaled) / c.scalar("beta", x.type()));
}

Expr threshold(Call& c, const Expr& x) {
  return select(x <= c.scalar("threshold", x.type()), c.scalar("value", x.type()), x);
}

Expr hard_shrink(Call& c, const Expr& x) { return select(abs(x) <= c.scalar("lambd", x.type()), 0, x); }

Expr soft_shrink(Call& c, const Expr& x) {
  const Expr edge = c.scalar("lambd", x.type());
  return select(abs(x) <= edge, 0, select(x > 0, x - edge, x + edge));
}

Expr randomized_leak(Call& c, const Expr& x) {
  if (c.flag("training")) refuse_training();
  return parametric_relu(x, (c.scalar("lower", x.type()) + c.scalar("upper", x.type())) / 2);
}

Result prelu(Call& c) {
  const Value x = c.tensor(), weight = c.tensor("weight");
  const bool is_shared = product(weight.shape()) == 1 || x.rank() < 2;
  const Value slopes = is_shared ? c.b.reshape(weight, {}) : per_channel(c.b, weight, x, "the weight");
  return over_first(c.b, {x, slopes}, [](const Exprs& e) { return parametric_relu(e[0], e[1]); });
}

Result gated_linear(Call& c) {
  const Value x = c.tensor();
  const int64_t axis = c.axis(x.rank());
  c.b.require(equal(mod(x.dim(axis), 2), 0), "expected an even size to halve, found {}", {x.dim(axis)});
  const Dim half = floor_div(x.dim(axis), 2);
  return over_first(c.b, {narrow_axis(c.b, x, axis, 0, half), narrow_axis(c.b, x, axis, half, half)},
                    [](const Exprs& e) { return e[0] * sigmoid(e[1]); });
}

Result normalize_exponentials(Call& c, Value (*normalize)(Builder&, Value, const AxisSet&)) {
  const Value given = c.tensor(), x = in_working_type(c.b, cast(c.b, given, c.dtype(given.dtype())));
  const AxisSet axes = x.rank() == 0 ? AxisSet() : one_axis(x.rank(), c.axis(x.rank()));
  return cast(c.b, normalize(c.b, x, axes), c.dtype(x.dtype()));
}

const OperatorFamily kFamily{
    {"relu(Tensor self)", each<rectify>},
    {"relu6(Tensor self)", each<rectify_to_six>},
    {"leaky_relu(Tensor self, Scalar negative_slope=0.01)", each<leak>},
    {"rrelu(Tensor self, Scalar lower=0.125, Scalar upper=0.3333333333333333, bool training=False, Any generator=None)",
     each<randomized_leak>},
    {"prelu(Tensor self, Tensor weight)", prelu, kInFloat32},
    {"hardtanh(Tensor self, Scalar min_val=-1, Scalar max_val=1)", each<hard_tanh>},
    {"hardsigmoid(Tensor self)", each<sigmoid_of_lines>},
    {"hardswish(Tensor self)", each<swish_of_lines>},
    {"silu(Tensor self)", each<silu>},
    {"mish(Tensor self)", each<smooth_mish>},
    {"gelu(Tensor self, *, str approximate='none')", each<gaussian>},
    {"elu(Tensor self, Scalar alpha=1, Scalar scale=1, Scalar input_scale=1)", each<exponential>},
    {"celu(Tensor self, Scalar alpha=1)", each<continuous_elu>},
    {"selu(Tensor self)", each<scaled_elu>},
    {"softplus(Tensor self, Scalar beta=1, Scalar threshold=20)", each<soft_plus>},
    {"log_sigmoid(Tensor self)", each<log_sigmoid>},
    {"threshold(Tensor self, Scalar threshold, Scalar value)", each<threshold>},
    {"(Tensor self, Scalar lambd=0.5)", {{"hardshrink", each<hard_shrink>}, {"softshrink", each<soft_shrink>}}},
    {"glu(Tensor self, int dim=-1)", gated_linear, kInFloat32},
    {"(Tensor self, int dim, int? dtype=None)",
     {{"softmax|special_softmax", with<normalize_exponentials, softmax>},
      {"log_softmax|special_log_softmax", with<normalize_exponentials, log_softmax>}},
     kInFloat32},
    {"(Tensor self, int dim, bool half_to_float)",
     {{"_softmax", with<normalize_exponentials, softmax>}, {"_log_softmax", with<normalize_exponentials, log_softmax>}},
     kInFloat32},
};

}  // namespace
}  // namespace pliant::torch_import::activations_family
