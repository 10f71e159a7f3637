// A model's own checks, which are kept, and its other effects, which are not.
#include "frontends/torch/aten/complex.h"
#include "frontends/torch/files/element_types.h"
#include "frontends/torch/objects/control_flow.h"

namespace pliant::torch_import::assertions_family {
namespace {

Result raise(Call& c) {
  const Text* message = c["msg"].get_if<Text>();
  throw Raised(message && !message->text.empty() ? *message : Text{"the model raised an exception"});
}

Result assert_true(Call& c) {
  c.b.require(c.context.truth(c["self"]), c.text("assert_msg"));
  return None{};
}

Result assert_in_range(Call& c) {
  const Dim size = c.integer("size");
  if (c.has("min"))
    c.b.require(less_equal(c.integer("min"), size), "expected at least {}, found {}", {c.integer("min"), size});
  if (c.has("max"))
    c.b.require(less_equal(size, c.integer("max")), "expected at most {}, found {}", {c.integer("max"), size});
  return None{};
}

Result assert_size_in_range(Call& c) {
  assert_in_range(c);
  c.b.require(less_equal(0, c.integer("size")), "expected a size, found {}", {c.integer("size")});
  return None{};
}

Result assert_metadata(Call& c) {
  const TensorRef& x = c.ref("a");
  const ScalarType found{x.dtype, x.is_complex}, wanted = c.has("dtype") ? scalar_type(c.known("dtype")) : found;
  if (wanted != found) throw Error(ErrorCode::model, "expected a tensor of {}, found one of {}", wanted, found);
  if (c.has("size")) require_shape(c.b, read_planes(c.context, x).re, c.integers("size"), "the tensor");
  return None{};
}

const OperatorFamily kFamily{
    {"RaiseException(Any msg, Any cls=None)", raise},
    {"_assert_scalar|_assert_async(Operand self, str assert_msg='an assertion of the model failed')", assert_true},
    {"(int size, *, int? min=None, int? max=None)",
     {{"sym_constrain_range", assert_in_range}, {"sym_constrain_range_for_size", assert_size_in_range}}},
    {"_assert_tensor_metadata(Tensor a, int[]? size=None, Any stride=None, int? dtype=None)", assert_metadata},
    {"warn(Any message, Any stacklevel=None)", [](Call&) -> Result { return None{}; }},
    {"Print|set_grad_enabled(...)", [](Call&) -> Result { return None{}; }},
};

}  // namespace
}  // namespace pliant::torch_import::assertions_family
