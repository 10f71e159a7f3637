#pragma once

#include "compiler/operators/complex.h"
#include "frontends/torch/aten/call.h"

// How operators meet complex tensors. The table gives a call that has one, or that asks for a complex `dtype`, to the
// rule for its operator, and refuses it if there is none. So no translation sees one unless a rule says that it may.
namespace pliant::torch_import {

// The operator's own translation, for other values of its parameters.
using RealForm = std::function<Object(Objects values)>;

struct ComplexRule {
  std::string_view names;  // "abs|absolute"
  Object (*translate)(Call& call, const RealForm& real);
};
// As OperatorFamily, for rules.
struct ComplexRules {
  ComplexRules(std::initializer_list<ComplexRule> rules);
};
// The rule for a translation that knows of complex tensors, or that only takes views and reads shapes.
inline Object unchanged(Call& call, const RealForm& real) { return real(call.values()); }

bool involves_complex(const Call& call);
Object translate_complex(Call& call, const RealForm& real);

// Of a tensor, a number, or the items of a list.
bool is_complex(Context& context, const Object& operand);
// Part 0 is the real one and part 1 the imaginary one, which is zero for what is real. A list gives a list of parts.
// It is no view, and promotes as the operand does: PyTorch's rules for complex types are those for their parts.
Object complex_part(Context& context, const Object& operand, int part);
TensorRef from_parts(Context& context, const Object& re, const Object& im);

Planes read_planes(Context& context, const TensorRef& x);
// A new tensor, which is real if `x` is. `layout` counts complex elements.
TensorRef from_planes(Context& context, const Planes& x, const Layout& layout = Layout::dense());
TensorRef from_pairs(Context& context, Value pairs, const Layout& layout = Layout::dense());
// A Python complex.
TensorRef complex_number(Context& context, const Expr& re, const Expr& im);

}  // namespace pliant::torch_import
