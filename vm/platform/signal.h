#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <thread>

namespace pliant {

// A number that one thread waits on, and that any thread changes.
class Signal {
 public:
  uint32_t load() const { return value_.load(); }
  // Wakes nobody, so it is for changes that the waiter does not wait for.
  bool replace(uint32_t& expected, uint32_t value) { return value_.compare_exchange_weak(expected, value); }

  void add(uint32_t amount) {
    value_.fetch_add(amount);
    if (sleeping_.load()) value_.notify_one();
  }

  // The waiter sleeps sooner while `is_expected()` is false.
  template <typename Predicate, typename Expectation>
  void wait_until(Predicate is_ready, Expectation is_expected) {
    if (spin_until(is_ready, is_expected)) return;
    sleeping_.store(true);
    for (uint32_t seen = load(); !is_ready(seen); seen = load()) value_.wait(seen);
    sleeping_.store(false);
  }

 private:
  // A waiter keeps its core at first, then offers it to other threads, then sleeps. Waking costs tens of microseconds,
  // and in a virtual machine hundreds.
  static constexpr std::chrono::microseconds kSpinTime{50};
  static constexpr std::chrono::microseconds kYieldTime{2000};

#ifdef __x86_64__
  static void pause() { __builtin_ia32_pause(); }
#else
  static void pause() { asm volatile("isb"); }  // `yield` takes no time on most cores.
#endif

  template <typename Predicate, typename Expectation>
  bool spin_until(Predicate is_ready, Expectation is_expected) const {
    if (is_ready(load())) return true;
    const auto start = std::chrono::steady_clock::now();
    for (auto last_expected = start;;) {
      for (int i = 0; i < 32; ++i) {
        if (is_ready(load())) return true;
        pause();
      }
      const auto now = std::chrono::steady_clock::now();
      if (now - start <= kSpinTime) continue;
      if (is_expected()) last_expected = now;
      if (now - start > kYieldTime || now - last_expected > 2 * kSpinTime) return false;
      std::this_thread::yield();
    }
  }

  std::atomic<uint32_t> value_ = 0;
  std::atomic<bool> sleeping_ = false;
};

}  // namespace pliant
