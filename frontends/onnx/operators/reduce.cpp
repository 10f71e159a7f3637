#include "compiler/operators/reduce.h"

#include "compiler/operators/basic.h"
#include "frontends/onnx/operands.h"

namespace pliant::onnx_import::reduce_family {
namespace {

using Reduction = Value (*)(Builder&, Value, const AxisSet&);

template <Operation kOperation>
Value by(Builder& b, Value x, const AxisSet& axes) {
  return reduce(b, kOperation, x, axes);
}

// For a list whose length is only known at run time.
AxisSet listed_axes(Builder& b, int64_t rank, Value axes, bool none_means_all) {
  const Dim count = product(axes.shape());
  const Value list = b.reshape(axes, {count});
  AxisSet set = b.elements(b.map({rank}, [&](const Dims& axis) {
    return b.reduce(Operation::reduce_max, {count},
                    [&](const Dims& k) { return equal(b.checked(list[k], rank), Expr(axis[0])); });
  }));
  if (none_means_all)
    for (Dim& member : set) member = either(member, equal(count, 0));
  return set;
}

template <Reduction kReduction>
Outputs reduce_axes(OnnxNode& node) {
  Builder& b = node.b;
  const Value x = node.input(0), operand = node.optional_input(1);
  const bool keep = node.flag("keepdims", true), none_means_all = !node.flag("noop_with_empty_axes");
  if (operand && !fixed_shape(operand.shape())) {
    if (keep) return kReduction(b, x, listed_axes(b, x.rank(), operand, none_means_all));
    expect_rank(operand, 1, "the axes");
    return for_each_length(node, 1, reduce_axes<kReduction>, x.rank());
  }

  Dims axes;
  if (operand)
    axes = b.elements(operand);
  else
    for (const int64_t axis : node.integers("axes")) axes.emplace_back(axis);
  const AxisSet set = axes.empty() && none_means_all ? axes_from(x.rank(), 0) : axis_set(b, x.rank(), axes);
  const Value result = kReduction(b, x, set);
  return keep ? result : drop_axes(b, result, set, std::ssize(axes));
}

// The standard leaves the mean of no elements undefined, and ONNX Runtime gives 0.
Value mean_or_zero(Builder& b, Value x, const AxisSet& axes) {
  Dim has_elements = 1;
  for (int64_t axis = 0; axis < x.rank(); ++axis)
    has_elements = both(has_elements, either(negate(axes[axis]), less(0, x.dim(axis))));
  return over_first(b, {mean(b, x, axes)}, [&](const Exprs& e) { return select(Expr(has_elements) > 0, e[0], 0); });
}

template <Operation kExtreme>
Outputs arg(OnnxNode& node) {
  const int64_t axis = node.integer("axis", 0);
  const Tie tie = node.flag("select_last_index") ? Tie::last : Tie::first;
  const Value position = position_of(node.b, kExtreme, node.input(0), axis, tie);
  return node.flag("keepdims", true) ? position : pick(node.b, position, axis, 0);
}

// Before opset 13, the softmax family runs over `axis` and all that follow it.
bool flattens(const OnnxNode& node) { return node.opset < 13; }

int64_t softmax_axis(OnnxNode& node) {
  return normalize_axis(node.integer("axis", flattens(node) ? 1 : -1), node.input(0).rank());
}

template <Reduction kNormalize>
Outputs normalize(OnnxNode& node) {
  const Value x = node.input(0);
  const int64_t axis = softmax_axis(node);
  return kNormalize(node.b, x, flattens(node) ? axes_from(x.rank(), axis) : one_axis(x.rank(), axis));
}

Outputs one_for_largest(OnnxNode& node) {
  const Value x = node.input(0);
  const int64_t axis = softmax_axis(node);
  if (!flattens(node)) return hardmax(node.b, x, axis);
  const Dims rows = joined(part_of(x.shape(), 0, axis), {product(part_of(x.shape(), axis, x.rank()))});
  return node.b.reshape(hardmax(node.b, node.b.reshape(x, rows), axis), x.shape());
}

const OperatorFamily kFamily{
    {"ReduceSum", reduce_axes<sum>, kInFloat32},
    {"ReduceProd", reduce_axes<by<Operation::reduce_product>>, kInFloat32},
    {"ReduceMin", reduce_axes<by<Operation::reduce_min>>, kInFloat32},
    {"ReduceMax", reduce_axes<by<Operation::reduce_max>>, kInFloat32},
    {"ReduceMean", reduce_axes<mean_or_zero>, kInFloat32},
    {"ReduceSumSquare", reduce_axes<sum_of_squares>, kInFloat32},
    {"ReduceL1", reduce_axes<l1_norm>, kInFloat32},
    {"ReduceL2", reduce_axes<l2_norm>, kInFloat32},
    {"ReduceLogSum", reduce_axes<log_sum>, kInFloat32},
    {"ReduceLogSumExp", reduce_axes<log_sum_exp>, kInFloat32},
    {"ArgMin", arg<Operation::reduce_min>, kInFloat32},
    {"ArgMax", arg<Operation::reduce_max>, kInFloat32},
    {"Softmax", normalize<softmax>, kInFloat32},
    {"LogSoftmax", normalize<log_softmax>, kInFloat32},
    {"Hardmax", one_for_largest, kInFloat32},
};

}  // namespace
}  // namespace pliant::onnx_import::reduce_family
