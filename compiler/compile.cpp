#include "compiler/compile.h"

#include <algorithm>

#include "compiler/codegen/codegen.h"
#include "compiler/emit/emit.h"
#include "compiler/ir/progress.h"
#include "compiler/ir/verify.h"
#include "compiler/passes/passes.h"
#include "vm/core/error.h"

namespace pliant {
namespace {

// Dead views would count as users, so they go before each pass that counts users.
// clang-format off
#define PASS(name) Pass{#name, name}
constexpr Pass kOptimizations[] = {
    PASS(fold_quantization),
    PASS(remove_dead_code), PASS(append_as_scan), PASS(fold_constants), PASS(hoist_invariants), PASS(share_common_nodes),
    PASS(merge_bounds), PASS(remove_dead_code), PASS(recover_loops),
    PASS(find_attention), PASS(remove_dead_code), PASS(share_common_nodes),
    PASS(merge_products), PASS(remove_dead_code), PASS(fold_constants), PASS(hoist_invariants),
    PASS(run_in_waves), PASS(hoist_step_products), PASS(append_in_place), PASS(remove_dead_code),
    PASS(order_axes), PASS(remove_dead_code), PASS(inline_maps), PASS(remove_dead_code), PASS(block_rows),
    PASS(transpose_short_rows), PASS(carry_last_store),
};
constexpr Pass kFusions[] = {PASS(fuse_epilogues), PASS(fuse_maps), PASS(choose_native_loops)};
constexpr Pass kCleanUp = PASS(remove_dead_code);
// clang-format on
#undef PASS

void run(const Pass& pass, Module& module) {
  pass.run(module);
#ifndef NDEBUG
  verify(module);
#endif
}

}  // namespace

const Pass& find_pass(std::string_view name) {
  for (const std::span<const Pass> passes : {std::span<const Pass>(kOptimizations), std::span<const Pass>(kFusions)})
    if (const auto found = std::ranges::find(passes, name, &Pass::name); found != passes.end()) return *found;
  throw Error(ErrorCode::usage, "there is no pass named {:?} to skip; docs/architecture.md lists them", name);
}

Placements run_passes(Module& module, const PassOptions& options) {
  std::vector<void (*)(Module&)> skipped;
  for (const std::string& name : options.skipped) skipped.push_back(find_pass(name).run);
  size_t done = 0;
  const auto run_if_wanted = [&](const Pass& pass) {
    ProgressScope::report(pass.name, done++, std::size(kOptimizations) + std::size(kFusions));
    if (options.optimize && std::ranges::count(skipped, pass.run) == 0) run(pass, module);
  };

  // Text may come with fusion already marked, but passes move nodes one at a time.
  for (const IrFunction& function : module.functions)
    for_each_node(*function.body, [](Node& node) { node.fused = node.native = false; });
  for (const Pass& pass : kOptimizations) run_if_wanted(pass);
  run(kCleanUp, module);
  Placements placements = place_tensors(module);
  for (const Pass& pass : kFusions) run_if_wanted(pass);
  return placements;
}

Program compile(Module& module, std::span<const Target> targets, const PassOptions& options) {
  const Placements placements = run_passes(module, options);
  ProgressScope::report("writing bytecode");
  Program program = emit(module, placements);
  add_machine_code(program, targets);
  return program;
}

void add_machine_code(Program& program, std::span<const Target> targets) {
  generate_code(program, targets,
                [](size_t done, size_t total) { ProgressScope::report("generating kernels", done, total); });
}

}  // namespace pliant
