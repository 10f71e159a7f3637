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

  void start() {
    was_warm = std::exchange(is_warm, true);
    boundary.reset();
    try {
      pass_arguments();
    } catch (...) {
      interpreter.release_objects();
      throw;
    }
    interpreter.start(run_options, pauses);
  }

  void hand_over(std::vector<Datum>& outputs) {
    boundary.leave(executable->program().functions[0], executable->outputs(), outputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      for_each_tensor(outputs[i], [&](Tensor& tensor) {
        if (tensor.owner().use_count() == 1 || (run_options.lends_caches && is_lent_buffer(i, tensor))) return;
        tensor = memory.clone(tensor);  // An input, a constant or another output.
      });
    }
    if (memory.is_limited())
      for (Datum& output : outputs) for_each_tensor(output, Memory::hand_over);
  }

  bool is_lent_buffer(size_t output, const Tensor& tensor) const {
    return std::ranges::any_of(executable->program().functions[0].states, [&](const StatePair& pair) {
      const auto* lent =
          pair.cache && pair.output == output ? std::get_if<Tensor>(&inputs[pair.cache->buffer]) : nullptr;
      return lent && lent->data() == tensor.data();
    });
  }

  bool calls_host() const {
    return std::ranges::any_of(executable->program().imports, [](const Import& import) { return !import.function; });
  }

  void pass_arguments() {
    if (inputs.size() > executable->inputs().size()) executable->input_checker(0).check(inputs);
    const std::span<Datum> arguments = interpreter.arguments();
    std::ranges::copy(inputs, arguments.begin());
    boundary.enter(0, arguments, run_options.lends_caches);
  }

  std::shared_ptr<const Executable> executable;
  std::shared_ptr<ThreadPool> pool;
  Memory memory;
  Boundary boundary;
  Interpreter interpreter;
  bool is_warm = false, was_warm = false;

  bool is_running = false, has_started = false;
  std::span<const Datum> inputs;
  RunOptions run_options;
  Pauses pauses = Pauses::never;
};

Context::Context(std::shared_ptr<const Executable> executable, ContextOptions options)
    : state_(std::make_unique<State>(std::move(executable), std::move(options))) {}

Context::~Context() = default;

std::vector<Datum> Context::run(std::span<const Datum> inputs, const RunOptions& options) {
  begin(inputs, options, Pauses::never);
  std::vector<Datum> outputs;
  proceed({}, outputs);
  return outputs;
}

void Context::begin(std::span<const Datum> inputs, const RunOptions& options, Pauses pauses) {
  State& state = *state_;
  if (state.is_running)
    throw Error(ErrorCode::usage, "the context is in the middle of a run, so a host function needs another");
  // A second try would repeat what host functions have done, so a model that has any starts clean.
  if (state.memory.is_limited() && state.calls_host()) {
    state.interpreter.release_blocks();
    state.is_warm = false;
  }
  state.interpreter.restart_clock();
  state.inputs = inputs;
  state.run_options = options;
  state.pauses = options.profile ? Pauses::never : pauses;
  state.is_running = true;
  state.has_started = false;
}

const Pause* Context::proceed(const Resumption& resumption, std::vector<Datum>& outputs) {
  State& state = *state_;
  struct Running {
    bool& flag;
    const Pause* pause = nullptr;
    ~Running() { flag = pause != nullptr; }
  } running{state.is_running};

  const StandardFloatMode float_mode(RealTimeState::current() ? Subnormals::flushed : Subnormals::kept);
  for (;; state.has_started = false) {
    try {
      if (!std::exchange(state.has_started, true)) state.start();
      running.pause = state.interpreter.proceed(resumption, outputs);
      if (!running.pause) state.hand_over(outputs);
      return running.pause;
    } catch (const Error& error) {
      outputs.clear();
      // Memory kept from a run of other sizes must not be what passes the limit, so that case gets a clean second try.
      if (error.code() != ErrorCode::limit) throw;
      state.is_warm = false;
      if (!state.interpreter.release_blocks() || !state.was_warm || !state.memory.is_limited()) throw;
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
