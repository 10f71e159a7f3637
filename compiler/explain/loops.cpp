#include "compiler/explain/explain.h"
#include "compiler/passes/choose_native_loops.h"
#include "vm/program/opcodes.h"

namespace pliant {
namespace {

void add_loops_in(const Module& module, const Region& region, std::vector<Explanation::Loop>& loops) {
  for (const Node* node : region.nodes) {
    if (node->op == Op::loop) {
      Explanation::Loop& loop = loops.emplace_back(module.sources[node->source], node->native);
      if (node->native) continue;
      loop.reason = reason_for_bytecode(*node).value_or("the pass that chooses loops is switched off");
    }
    for (const Region* inner : node->regions) add_loops_in(module, *inner, loops);
  }
}

}  // namespace

std::vector<Explanation::Loop> explain_loops(const Module& module) {
  std::vector<Explanation::Loop> loops;
  for (const IrFunction& function : module.functions) add_loops_in(module, *function.body, loops);
  return loops;
}

std::vector<Explanation::Loop> explain_loops(const Program& program) {
  std::vector<Explanation::Loop> loops;
  for (const Function& function : program.functions) {
    for_each_instruction(function.code, [&](size_t, const Instruction& instruction) {
      if (instruction.opcode != Opcode::native) return;
      const Site& site = program.sites[instruction.operands[1].words[0]];
      loops.emplace_back(site.sources.empty() ? "the model" : program.sources[site.sources[0]], true);
    });
  }
  return loops;
}

}  // namespace pliant
