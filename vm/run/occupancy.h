#pragma once

#include <atomic>
#include <memory>

#include "vm/core/error.h"
#include "vm/platform/fork.h"

namespace pliant {

// Turns the use of an object by two calls at once into an error. Nothing waits for it, so nothing can hang on it.
class Occupancy {
 public:
  struct Leave {
    void operator()(Occupancy* occupancy) const { occupancy->clear(); }
  };
  using Turn = std::unique_ptr<Occupancy, Leave>;

  // `what` names the object in errors.
  explicit Occupancy(const char* what) : what_(what) {}

  [[nodiscard]] Turn enter() {
    uint32_t holder = kNobody;
    if (!holder_.compare_exchange_strong(holder, this_process(), std::memory_order_acquire)) refuse(holder);
    return Turn(this);
  }
  // For calls that only read the object.
  void check_free() const {
    if (const uint32_t holder = holder_.load(std::memory_order_acquire); holder != kNobody) refuse(holder);
  }

  // Whether a fork came in the middle of another thread's turn. The object may then be half changed.
  bool is_abandoned() const {
    const uint32_t holder = holder_.load(std::memory_order_relaxed);
    return holder != kNobody && holder != this_process();
  }
  void clear() { holder_.store(kNobody, std::memory_order_release); }

 private:
  static constexpr uint32_t kNobody = 0;

  static uint32_t this_process() { return fork_depth() + 1; }
  [[noreturn]] void refuse(uint32_t holder) const {
    if (holder == this_process())
      throw Error(ErrorCode::usage, "the {} is in the middle of another call, and serves one at a time", what_);
    throw Error(ErrorCode::usage, "the {} was in the middle of a call when this process was forked", what_);
  }

  const char* what_;
  std::atomic<uint32_t> holder_ = kNobody;
};

}  // namespace pliant
