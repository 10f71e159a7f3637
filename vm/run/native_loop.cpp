// How the interpreter runs a loop that has machine code, and serves it.
#include "vm/program/native_loop.h"

#include <exception>
#include <utility>

#include "vm/run/interpreter.h"

namespace pliant {
namespace {

struct RunningLoop : LoopHost {
  Interpreter& interpreter;
  bool should_pause;
  std::exception_ptr failure;

  template <typename Work>
  static int32_t serve(LoopHost* host, Work work) noexcept {
    auto& loop = *static_cast<RunningLoop*>(host);
    try {
      work(loop.interpreter);
      return 0;
    } catch (...) {
      loop.failure = std::current_exception();
      return 1;
    }
  }
};

}  // namespace

bool Interpreter::run_native(uint32_t kernel, uint32_t site, Slot* registers) {
  const auto step = [](LoopHost* host, int64_t position) {
    return RunningLoop::serve(host, [=](Interpreter& it) {
      // The loop's own estimate of its work knows nothing of what such an instruction costs.
      if (--it.steps_to_poll_ < 0) it.poll();
      it.execute(it.frames_[it.depth_]->function->code.data() + position, true);
    });
  };
  const auto poll_now = [](LoopHost* host, int64_t can_pause) {
    if (RunningLoop::serve(host, [](Interpreter& it) { it.poll(); }) != 0) return 1;
    return can_pause != 0 && static_cast<RunningLoop*>(host)->should_pause ? kLoopPaused : 0;
  };
  RunningLoop loop{{.step = step, .poll = poll_now}, *this, pauses_ == Pauses::often};
  if (--steps_to_poll_ < 0) poll();
  const std::optional<size_t> profiled = begin_profiled({kernel, site});
  const Pauses pauses = std::exchange(pauses_, Pauses::never);  // None in the middle of a trip.
  const int32_t status = kernels_[kernel].function(registers, 0, 1, static_cast<LoopHost*>(&loop), kNeverStop);
  pauses_ = pauses;
  if (loop.failure) std::rethrow_exception(loop.failure);
  if (status == kLoopPaused) return false;
  // An update had changed its own indices by the time that it failed, and so did not fail again.
  if (status != 0) throw Error(ErrorCode::run, "{}: an index is out of range", source_of(site, 0));
  end_profiled(profiled);
  return true;
}

}  // namespace pliant
