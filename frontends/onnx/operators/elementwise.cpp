// Arithmetic, comparisons and logic, element by element.
#include <cmath>
#include <limits>

#include "compiler/operators/arithmetic.h"
#include "compiler/operators/basic.h"
#include "frontends/onnx/operator.h"

namespace pliant::onnx_import::elementwise_family {
namespace {

using enum Operation;

// Before opset 7 only the second input broadcasts, if the node asks for that, and its axes may start at any axis.
Value stretched_to_first(OnnxNode& node) {
  const Value first = node.input(0), second = node.input(1);
  const int64_t spare = first.rank() - second.rank(), axis = node.integer("axis", spare);
  if (!node.flag("broadcast")) require_shape(node.b, second, first.shape(), "the second input");
  if (product(second.shape()) == 1) return node.b.reshape(second, {});
  const int64_t start = normalize_axis(axis, first.rank());
  if (start > spare)
    throw Error(ErrorCode::model, "cannot fit {} into {} from axis {}", second.type(), first.type(), axis);
  return broadcast_to(node.b, node.b.reshape(second, joined(second.shape(), Dims(spare - start, 1))), first.shape());
}

// The first `count` inputs, broadcast together.
Value combine(OnnxNode& node, int count, const std::function<Expr(const Exprs&)>& compute) {
  Values operands;
  for (int position = 0; position < count; ++position) operands.push_back(node.input(position));
  if (count == 2 && node.opset < 7) operands[1] = stretched_to_first(node);
  return elementwise(node.b, operands, compute);
}

Value apply_to(Builder& b, Operation operation, const Values& operands) {
  return elementwise(b, operands, [&](const Exprs& e) { return apply(operation, e); });
}

template <Operation kOperation>
Outputs plain(OnnxNode& node) {
  return combine(node, info(kOperation).arity, [](const Exprs& e) { return apply(kOperation, e); });
}

template <Operation kOperation>
Outputs swapped(OnnxNode& node) {
  return combine(node, 2, [](const Exprs& e) { return apply(kOperation, {e[1], e[0]}); });
}

template <Operation kOperation>
Outputs variadic(OnnxNode& node) {
  Value result = node.input(0);
  for (size_t position = 1; position < node.inputs.size(); ++position)
    result = node.b.shortened(apply_to(node.b, kOperation, {result, node.input(position)}));
  return result;
}

Outputs mean_of_inputs(OnnxNode& node) {
  return elementwise(node.b, variadic<add>(node), [&](const Exprs& e) { return e[0] / node.inputs.size(); });
}

Outputs reciprocal(OnnxNode& node) {
  return combine(node, 1, [](const Exprs& e) { return 1 / e[0]; });
}

Outputs signum(OnnxNode& node) {
  return combine(node, 1, [](const Exprs& e) { return sign(e[0]); });
}

Outputs error_function(OnnxNode& node) {
  return combine(node, 1,
                 [](const Exprs& e) { return through_float(e[0], [](const Expr& x) { return pliant::erf(x); }); });
}

Outputs raise(OnnxNode& node) {
  return combine(node, 2, [](const Exprs& e) { return power(e[0], e[1]); });
}

Outputs modulo(OnnxNode& node) {
  if (node.flag("fmod")) return plain<rem>(node);
  return combine(node, 2, [](const Exprs& e) { return floor_mod(e[0], e[1]); });
}

Outputs bit_shift(OnnxNode& node) {
  node.get<std::string>("direction");  // It has no default.
  return node.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? plain<shift_left>(node) : plain<shift_right>(node);
}

Outputs not_a_number(OnnxNode& node) {
  return combine(node, 1, [](const Exprs& e) { return is_nan(e[0]); });
}

Outputs infinite(OnnxNode& node) {
  const Expr negative = pliant::constant(DType::boolean, node.flag("detect_negative", true));
  const Expr positive = pliant::constant(DType::boolean, node.flag("detect_positive", true));
  return combine(node, 1, [&](const Exprs& e) {
    return (negative & pliant::equal(e[0], -HUGE_VAL)) | (positive & pliant::equal(e[0], HUGE_VAL));
  });
}

Outputs clip(OnnxNode& node) {
  Value x = node.input(0);
  if (node.opset < 11) {
    constexpr float kLargest = std::numeric_limits<float>::max();
    const double low = node.real("min", -kLargest), high = node.real("max", kLargest);
    return combine(node, 1, [&](const Exprs& e) { return clamp(e[0], low, high); });
  }
  if (const Value low = node.optional_input(1)) x = apply_to(node.b, max, {x, node.b.reshape(low, {})});
  if (const Value high = node.optional_input(2)) x = apply_to(node.b, min, {x, node.b.reshape(high, {})});
  return x;
}

const OperatorFamily kFamily{
    {"Abs", plain<abs>, kInFloat32},
    {"Neg", plain<neg>, kInFloat32},
    {"Sign", signum, kInFloat32},
    {"Floor", plain<floor>, kInFloat32},
    {"Ceil", plain<ceil>, kInFloat32},
    {"Round", plain<round>, kInFloat32},
    {"Reciprocal", reciprocal, kInFloat32},
    {"Sqrt", plain<sqrt>, kInFloat32},
    {"Exp", plain<exp>, kInFloat32},
    {"Log", plain<log>, kInFloat32},
    {"Erf", error_function, kInFloat32},
    {"Sigmoid", plain<sigmoid>, kInFloat32},
    {"Sin", plain<sin>, kInFloat32},
    {"Cos", plain<cos>, kInFloat32},
    {"Tan", plain<tan>, kInFloat32},
    {"Asin", plain<asin>, kInFloat32},
    {"Acos", plain<acos>, kInFloat32},
    {"Atan", plain<atan>, kInFloat32},
    {"Sinh", plain<sinh>, kInFloat32},
    {"Cosh", plain<cosh>, kInFloat32},
    {"Tanh", plain<tanh>, kInFloat32},
    {"Asinh", plain<asinh>, kInFloat32},
    {"Acosh", plain<acosh>, kInFloat32},
    {"Atanh", plain<atanh>, kInFloat32},

    {"Add", plain<add>, kArithmetic},
    {"Sub", plain<sub>, kArithmetic},
    {"Mul", plain<mul>, kArithmetic},
    {"Div", plain<div>, kArithmetic},
    {"Mod", modulo, kArithmetic},
    {"Pow", raise, kArithmetic},
    {"Sum", variadic<add>, kArithmetic},
    {"Min", variadic<min>, kArithmetic},
    {"Max", variadic<max>, kArithmetic},
    {"Mean", mean_of_inputs, kArithmetic},
    {"Clip", clip, kInFloat32},

    {"Equal", plain<equal>, kBroadcasts},
    {"Less", plain<less>, kBroadcasts},
    {"LessOrEqual", plain<less_equal>, kBroadcasts},
    {"Greater", swapped<less>, kBroadcasts},
    {"GreaterOrEqual", swapped<less_equal>, kBroadcasts},
    {"IsNaN", not_a_number},
    {"IsInf", infinite},
    {"Where", plain<select>, kBroadcasts},

    {"Not", plain<bit_not>},
    {"And", plain<bit_and>, kBroadcasts},
    {"Or", plain<bit_or>, kBroadcasts},
    {"Xor", plain<bit_xor>, kBroadcasts},
    {"BitwiseNot", plain<bit_not>},
    {"BitwiseAnd", plain<bit_and>, kBroadcasts},
    {"BitwiseOr", plain<bit_or>, kBroadcasts},
    {"BitwiseXor", plain<bit_xor>, kBroadcasts},
    {"BitShift", bit_shift, kBroadcasts},
};

}  // namespace
}  // namespace pliant::onnx_import::elementwise_family
