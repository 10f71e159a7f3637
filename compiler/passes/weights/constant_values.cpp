#include "compiler/passes/weights/constant_values.h"

#include <algorithm>
#include <unordered_set>

#include "compiler/lowering/evaluate.h"
#include "compiler/operators/basic.h"
#include "compiler/passes/replacements.h"

namespace pliant {

ConstantValues::ConstantValues(Module& module) : module_(module) {
  for (const IrFunction& function : module.functions) {
    for_each_node(*function.body, [&](const Node& node) {
      bool is_constant = is_pure(node.op);
      if (is_constant) for_each_use(module, node, [&](Value used) { is_constant &= contains(used); });
      if (is_constant) values_.emplace(node.result(), values_.size());
    });
  }
}

Values ConstantValues::steps_to(Value value) const {
  Values steps{value};
  std::unordered_set<Value> seen{value};
  for (size_t next = 0; next < steps.size(); ++next)
    for (const Value operand : steps[next].node()->operands)
      if (seen.insert(operand).second) steps.push_back(operand);
  std::ranges::sort(steps, {}, [&](Value step) { return values_.at(step); });
  return steps;
}

std::optional<Tensor> ConstantValues::floats_of(Value value) const {
  Region& scratch = *module_.new_region();
  Builder b(module_, scratch);
  Replacements known;
  const auto evaluate = [&](Value step) {
    if (is_op(step, Op::constant)) return true;
    Node node = *step.node();
    known.apply(node);
    const std::optional<Tensor> tensor = try_evaluate(module_, node);
    if (tensor) known.add(step, b.constant(*tensor));
    return tensor.has_value();
  };
  std::optional<Tensor> floats;
  if (std::ranges::all_of(steps_to(value), evaluate)) floats = known_tensor(module_, cast(b, known(value), DType::f32));
  for (Node* node : scratch.nodes) node->tensor = {};
  return floats;
}

}  // namespace pliant
