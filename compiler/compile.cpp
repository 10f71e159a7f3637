#include "compiler/compile.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "compiler/codegen/codegen.h"
#include "compiler/emit/emit.h"
#include "compiler/ir/heartbeat.h"
#include "compiler/ir/verify.h"
#include "compiler/passes/passes.h"
#include "compiler/progress.h"
#include "vm/core/error.h"

namespace pliant {
namespace {

constexpr size_t kKernelsBetweenReports = 64;

// Dead views would count as users, so they go before each pass that counts users.
// clang-format off
#define PASS(name) Pass{#name, name}
constexpr Pass kOptimizations[] = {
    PASS(remove_dead_code), PASS(fold_constants), PASS(hoist_invariants), PASS(share_common_nodes),
    PASS(merge_bounds), PASS(remove_dead_code), PASS(recover_loops),
    PASS(merge_products), PASS(remove_dead_code), PASS(fold_constants), PASS(hoist_invariants),
    PASS(hoist_step_products), PASS(append_in_place), PASS(remove_dead_code),
    PASS(order_axes), PASS(remove_dead_code), PASS(inline_maps),
};
constexpr Pass kFusion = PASS(fuse_maps), kCleanUp = PASS(remove_dead_code);
// clang-format on
#undef PASS

void run(const Pass& pass, Module& module) {
  ProgressLine::report(pass.name);
  Heartbeat::poll();
  pass.run(module);
#ifndef NDEBUG
  verify(module);
#endif
}

void run_unless_skipped(const Pass& pass, Module& module) {
  const char* names = std::getenv("PLIANT_SKIP_PASSES");
  for (const auto name : std::views::split(std::string_view(names ? names : ""), ','))
    if (find_pass({name.begin(), name.end()}).run == pass.run) return;
  run(pass, module);
}

}  // namespace

const Pass& find_pass(std::string_view name) {
  const Pass* found = std::ranges::find(kOptimizations, name, &Pass::name);
  if (found != std::end(kOptimizations)) return *found;
  if (name == kFusion.name) return kFusion;
  throw Error(ErrorCode::usage, "PLIANT_SKIP_PASSES: no pass is named {:?}; docs/architecture.md lists them", name);
}

Placements run_passes(Module& module, bool optimize) {
  // Text may come with fusion already marked, but passes move nodes one at a time.
  for (const IrFunction& function : module.functions)
    for_each_node(*function.body, [](Node& node) { node.fused = false; });
  if (optimize)
    for (const Pass& pass : kOptimizations) run_unless_skipped(pass, module);
  run(kCleanUp, module);
  Placements placements = place_tensors(module);
  if (optimize) run_unless_skipped(kFusion, module);
  return placements;
}

Program compile(Module& module, std::span<const Target> targets, bool optimize) {
  const Placements placements = run_passes(module, optimize);
  ProgressLine::report("writing bytecode");
  Program program = emit(module, placements);
  const std::span kernels(program.kernels);
  for (size_t done = 0; done < kernels.size(); done += kKernelsBetweenReports) {
    ProgressLine::report("generating kernels", done, kernels.size());
    generate_code(kernels.subspan(done, std::min(kKernelsBetweenReports, kernels.size() - done)), targets,
                  Heartbeat::poll);
  }
  return program;
}

}  // namespace pliant
