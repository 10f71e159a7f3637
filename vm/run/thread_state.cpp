#include "vm/run/thread_state.h"

namespace pliant {
namespace {

// Not inlined, so that the variable's address is asked for only if it is needed.
[[gnu::noinline]] ThreadState& own_thread_state() {
  thread_local ThreadState state;
  return state;
}

}  // namespace

ThreadState& thread_state() {
  RealTimeState* real_time = RealTimeState::current();
  return real_time ? real_time->thread : own_thread_state();
}

}  // namespace pliant
