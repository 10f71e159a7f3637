#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "vm/platform/fork.h"

namespace pliant {

// A value behind a mutex, for what can be made again, such as a pool. If another thread held the mutex during a fork,
// the child could never get it, so the child starts with an empty value instead.
template <typename T>
class Guarded {
 public:
  struct Locked {
    T* operator->() const { return &value; }
    T& operator*() const { return value; }

    std::unique_lock<std::mutex> lock;
    T& value;
  };

  Guarded() = default;
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;
  ~Guarded() {
    if (State* state = state_; state->is_usable()) delete state;
  }

  Locked lock() {
    State* state = state_;
    if (!state->is_usable()) {
      // The old state is never freed: it may be half changed.
      auto fresh = std::make_unique<State>();
      if (state_.compare_exchange_strong(state, fresh.get())) state = fresh.release();
    }
    return {std::unique_lock(state->mutex), state->value};
  }

 private:
  struct State {
    bool is_usable() {
      if (depth == fork_depth()) return true;
      const std::unique_lock attempt(mutex, std::try_to_lock);
      if (attempt) depth = fork_depth();
      return attempt.owns_lock();
    }

    std::atomic<uint32_t> depth = fork_depth();
    std::mutex mutex;
    T value{};
  };

  std::atomic<State*> state_ = new State();
};

}  // namespace pliant
