#include "embed/c/context.h"

#include <cmath>
#include <tuple>
#include <utility>

#include "embed/c/boundary.h"
#include "vm/platform/cpu_count.h"
#include "vm/run/thread_pool.h"

using namespace pliant;
using namespace pliant::c;

struct pliant_pool {
  std::shared_ptr<ThreadPool> threads;
};

struct pliant_cancellation {
  std::shared_ptr<std::atomic<bool>> flag = std::make_shared<std::atomic<bool>>(false);
};

std::unique_ptr<Workspace> c::new_workspace(const std::shared_ptr<const Executable>& executable,
                                            const ContextOptions& options) {
  return std::unique_ptr<Workspace>(
      new Workspace{.context = Context(executable, options), .for_many = Runner(executable, options)});
}

Occupancy::Turn pliant_context::enter() {
  if (occupancy.is_abandoned()) {
    std::unique_ptr<Workspace> fresh = new_workspace(executable, options);
    std::ignore = std::exchange(workspace, std::move(fresh)).release();
    occupancy.clear();
  }
  return occupancy.enter();
}

pliant_status pliant_pool_create(int32_t threads, pliant_pool** pool) {
  return create(pool, "pool", [&] {
    return pliant_pool{std::make_shared<ThreadPool>(threads == 0 ? default_thread_count() : threads)};
  });
}

void pliant_pool_free(pliant_pool* pool) { delete pool; }

pliant_status pliant_cancellation_create(pliant_cancellation** cancellation) {
  return create(cancellation, "cancellation", [] { return pliant_cancellation(); });
}

void pliant_cancellation_free(pliant_cancellation* cancellation) { delete cancellation; }

void pliant_cancellation_set(pliant_cancellation* cancellation, bool is_cancelled) {
  if (cancellation) cancellation->flag->store(is_cancelled);
}

pliant_status pliant_context_create(const pliant_model* model, pliant_pool* pool, int64_t memory_limit,
                                    pliant_context** context) {
  return create(context, "context", [&] {
    if (memory_limit < 0) throw Error(ErrorCode::usage, "the memory limit {} is negative", memory_limit);
    ContextOptions options;
    if (pool) options.pool = pool->threads;
    if (memory_limit > 0) options.memory_limit = memory_limit;
    const auto& executable = required(model, "model")->executable;
    return pliant_context{executable, options, new_workspace(executable, options)};
  });
}

void pliant_context_free(pliant_context* context) {
  if (context && context->occupancy.is_abandoned()) std::ignore = context->workspace.release();
  delete context;
}

pliant_status pliant_context_set_timeout(pliant_context* context, double seconds) {
  return guarded([&] {
    if (std::isnan(seconds) || seconds < 0) throw Error(ErrorCode::usage, "{} seconds is no time limit", seconds);
    const auto turn = required(context, "context")->enter();
    context->limits.timeout.reset();
    if (std::isfinite(seconds)) context->limits.timeout.emplace(seconds);
  });
}

pliant_status pliant_context_set_cancellation(pliant_context* context, const pliant_cancellation* cancellation) {
  return guarded([&] {
    const auto turn = required(context, "context")->enter();
    context->cancellation = cancellation ? cancellation->flag : nullptr;
    context->limits.cancel = context->cancellation.get();
  });
}

pliant_status pliant_context_take_output(pliant_context* context, size_t index, DLManagedTensorVersioned** tensor) {
  return guarded([&] {
    *required(tensor, "tensor") = nullptr;
    const auto turn = required(context, "context")->enter();
    Workspace::Outputs& outputs = context->workspace->outputs;
    if (index >= outputs.size())
      throw Error(ErrorCode::usage, "there is no output {}: the context holds {}", index, outputs.size());
    if (!outputs[index]) return;
    *tensor = outputs[index]->hand_over();
    if (!*tensor) throw Error(ErrorCode::usage, "output {} has been taken already, or written to a buffer", index);
  });
}

pliant_status pliant_context_release_memory(pliant_context* context) {
  return guarded([&] {
    const auto turn = required(context, "context")->enter();
    context->workspace->context.release_memory();
    context->workspace->for_many.free_contexts();
    context->workspace->outputs.clear();
    trim_heap();
  });
}
