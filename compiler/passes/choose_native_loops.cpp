#include "compiler/passes/choose_native_loops.h"

#include <algorithm>

#include "compiler/lowering/cost.h"
#include "compiler/passes/kernel_size.h"
#include "compiler/passes/passes.h"

namespace pliant {
namespace {

// Where the average kernel costs more, the time between kernels is a few percent at most.
constexpr int64_t kMostCostPerCall = 40'000;
// LLVM's time grows faster than the size of a function.
constexpr int64_t kMostSteps = 3000, kStepsPerCall = 10;
// Small kernels of fixed size are unrolled, up to about this.
constexpr int64_t kUnrolledSteps = 80, kElementsInVector = 8;
constexpr int64_t kFewestTrips = 3;

Dim work_of(const Node& node) {
  switch (node.op) {
    case Op::map:
    case Op::update: return cost_of(node);
    case Op::matmul: return product(node.result().shape()) * node.operands[0].dim(-1) * 2;
    case Op::convolve: return product(node.result().shape()) * product(node.operands[1].shape());
    default: return 0;
  }
}

int64_t steps_of(const Node& node) {
  int64_t body = node.op == Op::matmul ? when_small(node.operands[0].dim(-1)) : 0;
  for (const Expr& expr : node.body) body += KernelSize::of(expr).steps;
  const int64_t vectors = body > 0 ? when_small(product(node.result().shape())) / kElementsInVector : 0;
  const int64_t unrolled = std::min(saturating::mul(body, vectors), kUnrolledSteps);
  return (node.fused ? 0 : kStepsPerCall) + (node.op == Op::matmul ? unrolled : std::max(body, unrolled));
}

void choose_in(const Region& region) {
  for (Node* node : region.nodes) {
    node->native = node->op == Op::loop && !reason_for_bytecode(*node);
    if (node->native) continue;
    for (const Region* inner : node->regions) choose_in(*inner);
  }
}

}  // namespace

std::optional<std::string_view> reason_for_bytecode(const Node& loop) {
  int64_t calls = 1, cost = 0, steps = 0;
  bool calls_function = false;
  for_each_node(*loop.regions[0], [&](const Node& node) {
    calls_function |= node.op == Op::call;
    if (node.op == Op::constant || node.op == Op::view || node.op == Op::reshape) return;
    calls += !node.fused;
    cost = saturating::add(cost, when_small(work_of(node)));
    steps += steps_of(node);
  });
  // A call could recurse, and frames of machine code would then be on the thread's stack.
  if (calls_function) return "it calls a function";
  if (loop.dims[0].range().high < kFewestTrips) return "it takes too few trips";
  if (cost > calls * kMostCostPerCall) return "its kernels are so large that calling them hardly counts";
  if (steps > kMostSteps) return "its body is too long";
  return std::nullopt;
}

void choose_native_loops(Module& module) {
  for (const IrFunction& function : module.functions) choose_in(*function.body);
}

}  // namespace pliant
