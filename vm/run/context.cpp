#include "vm/run/context.h"

#include <malloc.h>

#include <algorithm>
#include <utility>

#include "vm/core/error.h"
#include "vm/platform/float_mode.h"
#include "vm/run/interpreter.h"
#include "vm/run/thread_state.h"

namespace pliant {

struct Context::State {
  State(std::shared_ptr<const Executable> model, ContextOptions options)
      : executable(std::move(model)),
        pool(std::move(options.pool)),
        memory(options.memory_limit),
        boundary(*executable, memory),
        interpreter(*executable, pool.get(), memory, boundary) {}

  std::vector<Datum> run(std::span<const Datum> inputs, const RunOptions& options) {
    boundary.reset();
    try {
      pass_arguments(inputs, options.lends_caches);
    } catch (...) {
      interpreter.release_objects();
      throw;
    }
    std::vector<Datum> outputs = interpreter.run(options);
    boundary.leave(executable->program().functions[0], executable->outputs(), outputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      for_each_tensor(outputs[i], [&](Tensor& tensor) {
        if (tensor.owner().use_count() == 1 || (options.lends_caches && is_lent_buffer(i, tensor, inputs))) return;
        tensor = memory.clone(tensor);  // An input, a constant or another output.
      });
    }
    if (memory.is_limited())
      for (Datum& output : outputs) for_each_tensor(output, Memory::hand_over);
    return outputs;
  }

  bool is_lent_buffer(size_t output, const Tensor& tensor, std::span<const Datum> inputs) const {
    return std::ranges::any_of(executable->program().functions[0].states, [&](const StatePair& pair) {
      const auto* lent =
          pair.cache && pair.output == output ? std::get_if<Tensor>(&inputs[pair.cache->buffer]) : nullptr;
      return lent && lent->data() == tensor.data();
    });
  }

  bool calls_host() const {
    return std::ranges::any_of(executable->program().imports, [](const Import& import) { return !import.function; });
  }

  void pass_arguments(std::span<const Datum> inputs, bool lends_caches) {
    if (inputs.size() > executable->inputs().size()) executable->input_checker(0).check(inputs);
    const std::span<Datum> arguments = interpreter.arguments();
    std::ranges::copy(inputs, arguments.begin());
    boundary.enter(0, arguments, lends_caches);
  }

  std::shared_ptr<const Executable> executable;
  std::shared_ptr<ThreadPool> pool;
  Memory memory;
  Boundary boundary;
  Interpreter interpreter;
  bool is_warm = false;
  bool is_running = false;
};

Context::Context(std::shared_ptr<const Executable> executable, ContextOptions options)
    : state_(std::make_unique<State>(std::move(executable), std::move(options))) {}

Context::~Context() = default;

std::vector<Datum> Context::run(std::span<const Datum> inputs, const RunOptions& options) {
  if (std::exchange(state_->is_running, true))
    throw Error(ErrorCode::usage, "the context is in the middle of a run, so a host function needs another");
  const struct Running {
    bool& flag;
    ~Running() { flag = false; }
  } running{state_->is_running};

  // A second try would repeat what host functions have done, so a model that has any starts clean.
  if (state_->memory.is_limited() && state_->calls_host()) {
    state_->interpreter.release_blocks();
    state_->is_warm = false;
  }
  const StandardFloatMode float_mode(RealTimeState::current() ? Subnormals::flushed : Subnormals::kept);
  state_->interpreter.restart_clock();
  for (;;) {
    const bool was_warm = std::exchange(state_->is_warm, true);
    try {
      return state_->run(inputs, options);
    } catch (const Error& error) {
      // Memory kept from a run of other sizes must not be what passes the limit, so that case gets a clean second try.
      if (error.code() != ErrorCode::limit) throw;
      state_->is_warm = false;
      if (!state_->interpreter.release_blocks() || !was_warm || !state_->memory.is_limited()) throw;
    } catch (const std::bad_alloc&) {
      throw Error(ErrorCode::limit, "out of memory");
    }
  }
}

void Context::release_memory() {
  if (state_->is_running) throw Error(ErrorCode::usage, "the context is in the middle of a run, and needs its memory");
  state_->interpreter.release_blocks();
  state_->boundary.reset();
  state_->is_warm = false;
}

void trim_heap() { malloc_trim(0); }

}  // namespace pliant
