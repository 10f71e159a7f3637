#include "compiler/lowering/evaluate.h"

#include <algorithm>

#include "compiler/lowering/kernel_call.h"
#include "ops/bind.h"
#include "vm/core/error.h"

namespace pliant {
namespace {

// Far more than a pass over each operand is left to the run, which can be stopped.
constexpr int64_t kStepsAlwaysTaken = 1 << 24, kStepsPerByte = 16;

Layout layout_of_tensor(const Tensor& tensor, const Dims& shape) {
  return dense_layout(reinterpret_cast<int64_t>(tensor.data()), shape);
}

Layout known_layout(Value value) {
  const Node& node = *value.node();
  return node.op == Op::view ? view_layout(node, known_layout(node.operands[0]))
                             : layout_of_tensor(node.tensor, value.shape());
}

bool has_symbols(const Node& node) {
  bool found = !fixed_shape(node.result().shape());
  const auto is_symbolic = [](const Atom* leaf) {
    return leaf->kind == AtomKind::symbol || !leaf->operands[0].is_constant();
  };
  for (const Expr& expr : node.body)
    for_each_node(expr, [&](const Expr& part) { found |= std::ranges::any_of(part->dim.leaves(), is_symbolic); });
  return found;
}

bool reduces_too_much(const Node& node) {
  Dim extents = 1;
  for (const Expr& expr : node.body) {
    for_each_node(expr, [&](const Expr& part) {
      if (is_reduction(part->operation)) extents = extents * max(part->dim.as_atom()->operands[0], 1);
    });
  }
  int64_t budget = kStepsAlwaysTaken;
  for (const Value operand : node.operands) budget += kStepsPerByte * stored_bytes(operand);
  return extents != 1 && !proves_less_equal(extents * product(node.result().shape()), budget);
}

void run(KernelCall call) {
  std::vector<Slot> arguments;
  arguments.reserve(call.arguments.size());
  for (const Dim& argument : call.arguments) arguments.push_back({.integer = *argument.constant()});
  call.kernel.argument_count = arguments.size();
  const BoundKernels bound = bind_kernels({&call.kernel, 1}, host_target());
  bound.kernels[0].function(arguments.data(), 0, *call.range.constant(), bound.kernels[0].state, kNeverStop);
}

void compute(Module& module, Node node, const Layout& destination) {
  const Value result = node.result();
  const LayoutOf layout_of = [&](Value value) { return value == result ? destination : known_layout(value); };
  Node* const nodes[] = {&node};
  run(node.body.empty() ? call_named_kernel(module.dims, nodes, layout_of)
                        : describe_kernel(module.dims, nodes, layout_of, [](Value) { return true; }));
}

void copy(Module& module, Value source, const Layout& destination) {
  Dims index;
  for (const Dim& size : source.shape()) index.push_back(module.dims.index(std::ssize(index), size));
  ValueData result{.type = source.type()};
  compute(module, {.op = Op::map, .body = {source[index]}, .results = {Value(&result)}}, destination);
}

}  // namespace

bool is_known(Value value) {
  const Node* node = value.node();
  return node &&
         (node->op == Op::constant || (node->op == Op::view && is_known(node->operands[0]) && !has_symbols(*node)));
}

int64_t stored_bytes(Value value) {
  const Node& node = *value.node();
  return node.op == Op::view ? stored_bytes(node.operands[0]) : node.tensor.byte_size();
}

std::optional<Tensor> try_evaluate(Module& module, const Node& node) {
  constexpr Op kFoldable[] = {Op::map, Op::view, Op::reshape, Op::concat, Op::pack, Op::matmul};
  if (std::ranges::find(kFoldable, node.op) == std::end(kFoldable)) return std::nullopt;
  if (!std::ranges::all_of(node.operands, is_known) || has_symbols(node) || reduces_too_much(node)) return std::nullopt;
  // The matrix kernel needs adjacent columns, which a view may not have.
  const auto is_view = [](Value operand) { return operand.node()->op == Op::view; };
  if (node.op == Op::matmul && std::ranges::any_of(node.operands, is_view)) return std::nullopt;

  const Value result = node.result();
  Tensor tensor =
      Tensor::allocate(result.dtype() == DType::string ? DType::i64 : result.dtype(), *fixed_shape(result.shape()));
  const Layout layout = layout_of_tensor(tensor, result.shape());
  if (tensor.size() == 0) return tensor;
  try {
    if (node.op == Op::reshape) {
      copy(module, node.operands[0], layout_of_tensor(tensor, node.operands[0].shape()));
    } else if (node.op == Op::concat) {
      Dim start = 0;
      for (const Value part : node.operands) {
        copy(module, part, part_layout(node, layout, start));
        start = start + part.dim(node.number);
      }
    } else {
      compute(module, node, layout);
    }
  } catch (const IndexFailure&) {
    return std::nullopt;
  }
  return tensor;
}

Tensor known_tensor(Module& module, Value value) {
  const Node& node = *value.node();
  const std::optional<Tensor> tensor = node.op == Op::constant ? node.tensor : try_evaluate(module, node);
  ensure(tensor.has_value(), "a value that must be known is one step from constants");
  return *tensor;
}

}  // namespace pliant
