#pragma once

#include "frontends/torch/aten/call.h"

// PyTorch's rules for operands of different types.
namespace pliant::torch_import {

DType promoted(DType first, DType second);
// Tensors with axes decide; those of rank 0, and then numbers, count only if they are of a higher category.
DType result_type(Context& context, const Objects& operands);
// Whether the category of `target` (bool, integer, float) is at least that of `source`.
bool can_hold(DType target, DType source);
inline DType float_type(DType dtype) { return is_float(dtype) ? dtype : DType::f32; }

// PyTorch's conversion to another element type, where a float that does not fit an integer type wraps around.
Expr converted(const Expr& x, DType dtype);
Value converted(Builder& b, Value x, DType dtype);

enum class Domain : uint8_t {
  any,
  numbers,  // Bools are computed with as integers.
  floats,   // So are integers as floats, and the result is one.
};
using Compute = std::function<Expr(const Exprs&)>;
// Broadcasts tensors and numbers, and brings them to one type. If all are Python numbers, so is the result.
Object pointwise(Call& call, const Objects& operands, Domain domain, const Compute& compute);

// A Python int, bool or float, by the type of `value`.
Object python_number(Context& context, const Expr& value);

}  // namespace pliant::torch_import
