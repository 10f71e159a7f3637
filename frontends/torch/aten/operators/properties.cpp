// What code asks about a tensor or about PyTorch's own state, and conversions to Python's numbers.
#include "compiler/operators/reduce.h"
#include "frontends/torch/aten/autocast.h"
#include "frontends/torch/aten/promotion.h"
#include "frontends/torch/files/element_types.h"

namespace pliant::torch_import::properties_family {
namespace {

Result size_on_axis(Call& c) {
  const Dims shape = c.shape();
  const Dim axis = c.has("dim") ? c.integer("dim") : 0;
  if (axis.is_constant()) return Integer{shape[normalize_axis(axis.constant_term(), std::ssize(shape))]};
  return item_at(c.context, make_list(c.context, shape), axis);
}

Result rank(Call& c) {
  return Integer{c.b.rank_of(c.context.read_any_rank(c.ref().as_real())) - (c.ref().is_complex ? 1 : 0)};
}

Object number_in(Call& c) { return c["self"].is_number() ? c["self"] : c.context.item(c.tensor()); }

template <DType kType>
Result number_as(Call& c) {
  return python_number(c.context, cast(number_in(c).number(), kType));
}

Result number_to_tensor(Call& c) {
  TensorRef result = c.context.tensor(c.b.scalar(c["a"].number()));
  result.is_number = true;
  return result;
}

Result are_equal(Call& c) {
  const Value x = c.tensor(), other = c.tensor("other");
  if (x.rank() != other.rank()) return Boolean{0};
  Dim has_same_shape = 1;
  Dims shared;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    has_same_shape = both(has_same_shape, equal(x.dim(axis), other.dim(axis)));
    shared.push_back(min(x.dim(axis), other.dim(axis)));
  }
  const DType dtype = promoted(x.dtype(), other.dtype());
  const Value matches = c.b.map(shared, [&](const Dims& i) { return equal(cast(x[i], dtype), cast(other[i], dtype)); });
  return Boolean{
      both(has_same_shape, c.b.element(reduce(c.b, Operation::reduce_min, matches, axes_from(x.rank(), 0))))};
}

Result is_autocast_on(Call& c) { return Boolean{c.context.autocast && c.text("device_type") == "cpu" ? 1 : 0}; }

Result autocast_dtype(Call& c) {
  return Integer{code_of(c.text("device_type") == "cpu" ? c.context.autocast.value_or(DType::bf16) : DType::f16)};
}

Result set_autocast(Call& c) {
  c.context.autocast = autocast_type(c["dtype"]);
  return None{};
}

Result no(Call&) { return Boolean{0}; }
Result cpu(Call&) { return Text{"cpu"}; }

const OperatorFamily kFamily{
    {"size|sym_size|shape(Tensor self)", [](Call& c) -> Result { return make_list(c.context, c.shape()); }},
    {"size|sym_size(Tensor self, int dim)", size_on_axis},
    {"_shape_as_tensor(Tensor self)",
     [](Call& c) -> Result { return c.b.scalars(DType::i64, {std::ssize(c.shape())}, c.shape()); }},
    {"len(Tensor self)", size_on_axis},
    {"dim(Tensor self)", rank},
    {"numel|sym_numel(Tensor self)", [](Call& c) -> Result { return Integer{product(c.shape())}; }},
    {"dtype(Tensor self)", [](Call& c) -> Result { return Integer{code_of(c.ref().dtype, c.ref().is_complex)}; }},
    {"element_size(Tensor self)",
     [](Call& c) -> Result { return Integer{size_of(c.ref().dtype) * (c.ref().is_complex ? 2 : 1)}; }},
    {"layout(Tensor self)", [](Call&) -> Result { return Integer{0}; }},
    {"is_floating_point(Tensor self)",
     [](Call& c) -> Result { return Boolean{is_float(c.ref().dtype) && !c.ref().is_complex}; }},
    {"is_complex(Tensor self)", [](Call& c) -> Result { return Boolean{c.ref().is_complex}; }},
    {"is_cpu(Tensor self)", [](Call&) -> Result { return Boolean{1}; }},
    {"is_cuda|is_xpu|is_mps|is_meta|is_sparse|is_nested|is_quantized|is_mkldnn|requires_grad(Tensor self)", no},
    {"is_grad_enabled()", no},
    {"is_autocast_enabled(str device_type='cuda')", is_autocast_on},
    {"is_autocast_cpu_enabled(*, str device_type='cpu')", is_autocast_on},
    {"get_autocast_dtype|get_autocast_cpu_dtype(str device_type='cpu')", autocast_dtype},
    {"_set_autocast(int? dtype)", set_autocast},
    {"device(Any a)", cpu},
    {"type(str device)", cpu},
    {"get_default_dtype()", [](Call&) -> Result { return Integer{code_of(DType::f32)}; }},
    {"equal(Tensor self, Tensor other)", are_equal},

    {"item|ScalarImplicit|_local_scalar_dense(Operand self)", [](Call& c) -> Result { return number_in(c); }},
    {"Int|IntImplicit|sym_int(Operand self)", number_as<DType::i64>},
    {"Float|FloatImplicit|sym_float(Operand self)", number_as<DType::f64>},
    {"Bool|is_nonzero(Operand self)", [](Call& c) -> Result { return Boolean{c.context.truth(c["self"])}; }},
    {"__not__|sym_not(Scalar self)", [](Call& c) -> Result { return Boolean{negate(c.context.truth(c["self"]))}; }},
    {"sym_ite(bool condition, Scalar a, Scalar b)",
     [](Call& c) -> Result { return c[c.flag("condition") ? "a" : "b"]; }},
    {"tolist(Tensor self)", [](Call& c) -> Result { return list_of_elements(c.context, c.tensor()); }},
    {"NumToTensor(Scalar a)", number_to_tensor},
};

}  // namespace
}  // namespace pliant::torch_import::properties_family
