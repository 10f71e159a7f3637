#include "vm/thread_pool.h"

#include <immintrin.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <thread>
#include <utility>
#include <vector>

#include "vm/error.h"

namespace pliant {
namespace {

constexpr size_t kCacheLine = 64;

// Parts that begin on a multiple of this share no cache line of f32 elements, and have no vector tail.
constexpr int64_t kPartAlignment = 16;

// A waiter keeps its core at first, then offers it to other threads, then sleeps. Waking costs tens of microseconds.
constexpr std::chrono::microseconds kSpinTime{10};
constexpr std::chrono::microseconds kYieldTime{300};

// A count that one thread raises and another waits for.
class Signal {
 public:
  void raise() {
    count_.fetch_add(1);
    if (sleeping_.load()) count_.notify_one();
  }

  void wait_for(uint32_t count) {
    if (spin_for(count)) return;
    sleeping_.store(true);
    for (uint32_t seen = count_.load(); seen != count; seen = count_.load()) count_.wait(seen);
    sleeping_.store(false);
  }

 private:
  bool spin_for(uint32_t count) const {
    if (count_.load() == count) return true;
    const auto start = std::chrono::steady_clock::now();
    for (;;) {
      for (int i = 0; i < 32; ++i) {
        if (count_.load() == count) return true;
        _mm_pause();
      }
      const auto waited = std::chrono::steady_clock::now() - start;
      if (waited > kYieldTime) return false;
      if (waited > kSpinTime) std::this_thread::yield();
    }
  }

  std::atomic<uint32_t> count_ = 0;
  std::atomic<bool> sleeping_ = false;
};

struct Part {
  KernelFunction function = nullptr;  // Null tells a worker to end.
  const void* state = nullptr;
  const Slot* arguments = nullptr;
  int64_t begin = 0;
  int64_t end = 0;
};

struct Outcome {
  int32_t status = 0;
  std::exception_ptr exception;

  bool failed() const { return status != 0 || exception; }
};

Outcome attempt(const Part& part) noexcept {
  try {
    return {.status = part.function(part.arguments, part.begin, part.end, part.state)};
  } catch (...) {
    return {.exception = std::current_exception()};
  }
}

// A part and its outcome each share a cache line with their signal, so a call moves one line in each direction.
class Worker {
 public:
  Worker() : thread_([this] { serve(); }) {}

  ~Worker() {
    start({});
    thread_.join();
  }

  void start(const Part& part) {
    part_ = part;
    started_.raise();
  }

  Outcome finish() {
    finished_.wait_for(++calls_);
    return outcome_.failed() ? std::exchange(outcome_, {}) : Outcome{};
  }

 private:
  void serve() {
    for (uint32_t call = 1;; ++call) {
      started_.wait_for(call);
      if (part_.function == nullptr) return;
      outcome_ = attempt(part_);
      finished_.raise();
    }
  }

  alignas(kCacheLine) Signal started_;
  Part part_;
  alignas(kCacheLine) Signal finished_;
  Outcome outcome_;
  alignas(kCacheLine) uint32_t calls_ = 0;
  std::thread thread_;
};

// How many forks lie between the first pool's process and this one.
uint32_t fork_depth() {
  static std::atomic<uint32_t> depth = 0;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++depth; });
  return depth.load(std::memory_order_relaxed);
}

int64_t part_begin(int64_t part, int64_t parts, int64_t range) {
  if (part == parts) return range;
  const int64_t unit = range / parts >= 4 * kPartAlignment ? kPartAlignment : 1;
  const int64_t units = range / unit;
  return (units / parts * part + units % parts * part / parts) * unit;
}

}  // namespace

struct ThreadPool::State {
  // The child of a fork has none of its parent's threads, so it can neither use them nor join them.
  void forget_workers_after_fork() {
    if (workers_fork_depth == fork_depth()) return;
    workers_fork_depth = fork_depth();
    for (auto& worker : workers) [[maybe_unused]]
      const Worker* abandoned = worker.release();
    workers.clear();
  }

  // Gives the number of parts that there are threads for, which is fewer where the system allows no more threads.
  int64_t start_workers(int64_t parts) noexcept {
    forget_workers_after_fork();
    try {
      while (std::ssize(workers) + 1 < std::min(parts, usable_threads)) workers.push_back(std::make_unique<Worker>());
    } catch (const std::exception&) {
      usable_threads = std::ssize(workers) + 1;
    }
    return std::min(parts, usable_threads);
  }

  const int64_t threads;
  std::atomic<bool> busy = false;  // Guards the rest.
  int64_t usable_threads = threads;
  uint32_t workers_fork_depth = fork_depth();
  std::vector<std::unique_ptr<Worker>> workers;
};

ThreadPool::ThreadPool(int threads) : state_(new State{.threads = threads}) {
  if (threads < 1 || threads > kMaxThreads) {
    throw Error(ErrorCode::usage, "the number of threads must be from 1 to {}, not {}", kMaxThreads, threads);
  }
}

ThreadPool::~ThreadPool() { state_->forget_workers_after_fork(); }

int32_t ThreadPool::run(const BoundKernel& kernel, const Slot* arguments, int64_t range, int64_t max_parts) {
  State& state = *state_;
  int64_t parts = std::min({state.threads, max_parts, range});
  if (parts <= 1 || state.busy.exchange(true, std::memory_order_acquire)) {
    return kernel.function(arguments, 0, range, kernel.state);
  }

  parts = state.start_workers(parts);
  const auto part = [&](int64_t n) {
    return Part{kernel.function, kernel.state, arguments, part_begin(n, parts, range), part_begin(n + 1, parts, range)};
  };
  for (int64_t n = 1; n < parts; ++n) state.workers[n - 1]->start(part(n));
  Outcome first = attempt(part(0));
  for (int64_t n = 1; n < parts; ++n) {
    Outcome outcome = state.workers[n - 1]->finish();
    if (!first.failed()) first = std::move(outcome);
  }
  state.busy.store(false, std::memory_order_release);

  if (first.exception) std::rethrow_exception(first.exception);
  return first.status;
}

}  // namespace pliant
