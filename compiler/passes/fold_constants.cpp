#include "compiler/lowering/evaluate.h"
#include "compiler/passes/passes.h"

namespace pliant {
namespace {

// Enough for quantized weights to become f32, and too little for a broadcast to swell the file.
constexpr int64_t kMaxGrowth = 8;
constexpr int64_t kAlwaysFoldedBytes = 1 << 16;

bool is_worth_folding(const Node& node) {
  if (node.op == Op::view || node.results.size() != 1 || !node.result().type().is_ranked_tensor()) return false;
  int64_t budget = kAlwaysFoldedBytes;
  for (const Value operand : node.operands) {
    if (!is_known(operand)) return false;
    budget += kMaxGrowth * stored_bytes(operand);
  }
  // A narrow matrix grows by its panel's padding, which would be paid at run time too.
  const Value result = node.op == Op::pack ? node.operands[0] : node.result();
  return proves_less_equal(product(result.shape()) * size_of(result.dtype()), budget);
}

}  // namespace

void fold_constants(Module& module) {
  for (const IrFunction& function : module.functions) {
    for_each_node(*function.body, [&](Node& node) {
      if (!is_worth_folding(node)) return;
      if (std::optional<Tensor> tensor = try_evaluate(module, node))
        node = {.op = Op::constant,
                .tensor = *std::move(tensor),
                .results = node.results,
                .parent = node.parent,
                .source = node.source};
    });
  }
}

}  // namespace pliant
