#include "compiler/compile.h"

#include "compiler/codegen/codegen.h"
#include "compiler/emit/emit.h"
#include "compiler/ir/verify.h"
#include "compiler/passes/passes.h"

namespace pliant {
namespace {

using Pass = void (*)(Module&);

// Dead views would count as users, so they go before each pass that counts users.
constexpr Pass kOptimizations[] = {
    // clang-format off
    remove_dead_code, fold_constants, hoist_invariants, share_common_nodes, remove_dead_code,
    merge_products, remove_dead_code, fold_constants, hoist_invariants,
    hoist_step_products, append_in_place, remove_dead_code,
    order_axes, remove_dead_code, inline_maps,
    // clang-format on
};

void run(Pass pass, Module& module) {
  pass(module);
#ifndef NDEBUG
  verify(module);
#endif
}

}  // namespace

Placements run_passes(Module& module, bool optimize) {
  // Text may come with fusion already marked, but passes move nodes one at a time.
  for (const IrFunction& function : module.functions)
    for_each_node(*function.body, [](Node& node) { node.fused = false; });
  if (optimize)
    for (const Pass pass : kOptimizations) run(pass, module);
  run(remove_dead_code, module);
  Placements placements = place_tensors(module);
  if (optimize) run(fuse_maps, module);
  return placements;
}

Program compile(Module& module, std::span<const Isa> targets, bool optimize) {
  Program program = emit(module, run_passes(module, optimize));
  generate_code(program.kernels, targets);
  return program;
}

}  // namespace pliant
