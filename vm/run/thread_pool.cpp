#include "vm/run/thread_pool.h"

#include <algorithm>
#include <exception>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "vm/core/error.h"
#include "vm/platform/fork.h"
#include "vm/platform/signal.h"

namespace pliant {
namespace {

constexpr size_t kCacheLine = 64;

// Parts that begin on a multiple of this share no cache line of f32 elements, and have no vector tail.
constexpr int64_t kPartAlignment = 16;

// Where part `part` of [0, range) begins.
int64_t part_begin(int64_t part, int64_t parts, int64_t range) {
  if (part == parts) return range;
  const int64_t unit = range / parts >= 4 * kPartAlignment ? kPartAlignment : 1;
  const int64_t units = range / unit;
  return (units / parts * part + units % parts * part / parts) * unit;
}

// Cores differ in speed from moment to moment, so a long part is cut into pieces that others may take. Kernels lose
// speed on small pieces, and a piece that moves leaves its operands behind in a cache.
uint16_t piece_count(int64_t worthwhile_parts, int64_t range) {
  return static_cast<uint16_t>(std::min<int64_t>(range, worthwhile_parts >= 512 ? 8 : worthwhile_parts >= 32 ? 4 : 1));
}

struct Work {
  KernelFunction function = nullptr;
  const void* state = nullptr;
  const Slot* arguments = nullptr;
  const Stop* stop = nullptr;
  int64_t begin = 0;
  int64_t end = 0;
  uint16_t pieces = 1;
  uint16_t parts = 0;  // Of the whole call.
};

struct Outcome {
  int32_t status = 0;
  std::exception_ptr exception;

  bool failed() const { return status != 0 || exception; }
};

Outcome attempt(const Work& work, int64_t begin, int64_t end) noexcept {
  try {
    return {.status = work.function(work.arguments, begin, end, work.state, *work.stop)};
  } catch (...) {
    return {.exception = std::current_exception()};
  }
}

// One thread's part of a call. The work and its outcome each share a cache line with their signal, so a short call
// moves one line in each direction. Only a thread that holds pieces may read the work.
class Part {
 public:
  struct Pieces {
    uint32_t first = 0, end = 0;

    explicit operator bool() const { return first < end; }
  };
  enum class From : uint8_t { front, back };

  void offer(const Work& work) {
    work_ = work;
    offered_ += work.pieces;
    open_.add(work.pieces);
  }

  // Takes half of the pieces that nobody has yet.
  Pieces take(From from) {
    for (uint32_t open = open_.load(); open != 0 && open != kClosed;) {
      const uint32_t first = open >> 16, end = open & 0xffff, count = (end - first + 1) / 2;
      const uint32_t rest = count == end - first ? 0 : from == From::front ? open + (count << 16) : open - count;
      if (open_.replace(open, rest))
        return from == From::front ? Pieces{first, first + count} : Pieces{end - count, end};
    }
    return {};
  }

  const Work& work() const { return work_; }

  void run(Pieces pieces) {
    const auto start = [&](uint32_t piece) {
      return work_.begin + part_begin(piece, work_.pieces, work_.end - work_.begin);
    };
    Outcome outcome = attempt(work_, start(pieces.first), start(pieces.end));
    if (outcome.failed() && !has_failed_.exchange(true)) outcome_ = std::move(outcome);
    done_.add(pieces.end - pieces.first);
  }

  void run_all(From from) {
    while (const Pieces pieces = take(from)) run(pieces);
  }

  // False once the part is closed.
  bool wait_for_work(const std::atomic<int>& runs) {
    open_.wait_until([](uint32_t open) { return open != 0; }, [&] { return runs.load(std::memory_order_relaxed) > 0; });
    return open_.load() != kClosed;
  }
  void close() { open_.add(kClosed); }

  bool is_done() const { return done_.load() == offered_; }

  Outcome finish() {
    done_.wait_until([&](uint32_t done) { return done == offered_; }, [] { return true; });
    if (!has_failed_.load()) return {};
    has_failed_.store(false);
    return std::exchange(outcome_, {});
  }

 private:
  static constexpr uint32_t kClosed = UINT32_MAX;

  alignas(kCacheLine) Signal open_;  // The first piece and the end, 16 bits each; 0 if there are none.
  Work work_;
  alignas(kCacheLine) Signal done_;
  std::atomic<bool> has_failed_ = false;
  Outcome outcome_;
  alignas(kCacheLine) uint32_t offered_ = 0;
};

void help(std::span<Part> parts, size_t own) {
  for (size_t n = 1; n < parts.size(); ++n) parts[(own + n) % parts.size()].run_all(Part::From::back);
}

void serve(Part* parts, size_t own, const std::atomic<int>* runs) {
  for (Part& part = parts[own]; part.wait_for_work(*runs);) {
    size_t in_need_of_help = 0;
    while (const Part::Pieces pieces = part.take(Part::From::front)) {
      in_need_of_help = part.work().pieces > 1 ? part.work().parts : 0;
      part.run(pieces);
    }
    help({parts, in_need_of_help}, own);
  }
}

}  // namespace

struct ThreadPool::State {
  // Gives the number of parts that there are threads for, which is fewer where the system allows no more threads.
  int64_t start_workers(int64_t wanted) noexcept {
    try {
      workers.reserve(parts.size());
      while (std::ssize(workers) + 1 < std::min(wanted, usable_threads))
        workers.emplace_back(serve, parts.data(), workers.size() + 1, &runs);
    } catch (const std::exception&) {
      usable_threads = std::ssize(workers) + 1;
    }
    return std::min(wanted, usable_threads);
  }

  std::vector<Part> parts;  // The first is the caller's.
  const uint32_t depth = fork_depth();
  std::atomic<int> runs = 0;       // That have an Engagement.
  std::atomic<bool> busy = false;  // Guards the rest.
  int64_t usable_threads = std::ssize(parts);
  std::vector<std::jthread> workers;
};

ThreadPool::ThreadPool(int threads) : threads_(threads) {
  if (threads < 1 || threads > kMaxThreads) {
    throw Error(ErrorCode::usage, "the number of threads must be from 1 to {}, not {}", kMaxThreads, threads);
  }
  state_ = new State{.parts = std::vector<Part>(threads)};
}

ThreadPool::~ThreadPool() {
  State* state = state_;
  if (state->depth != fork_depth()) return;
  for (size_t n = 1; n <= state->workers.size(); ++n) state->parts[n].close();
  delete state;
}

// The parent's state is left as it lies: its threads cannot be joined, and it may be in the middle of a call.
ThreadPool::State& ThreadPool::state_of_this_process() {
  State* state = state_.load(std::memory_order_acquire);
  if (state->depth == fork_depth()) return *state;
  std::unique_ptr<State> fresh(new State{.parts = std::vector<Part>(state->parts.size())});
  return state_.compare_exchange_strong(state, fresh.get()) ? *fresh.release() : *state;
}

ThreadPool::Engagement::Engagement(ThreadPool& pool) : runs_(pool.state_of_this_process().runs) { ++runs_; }

ThreadPool::Engagement::~Engagement() { --runs_; }

int32_t ThreadPool::run(const BoundKernel& kernel, const Slot* arguments, int64_t range, int64_t max_parts,
                        const Stop& stop) {
  State& state = state_of_this_process();
  int64_t count = std::min({std::ssize(state.parts), max_parts, range});
  if (count <= 1 || state.busy.exchange(true, std::memory_order_acquire)) {
    return kernel.function(arguments, 0, range, kernel.state, stop);
  }

  count = state.start_workers(count);
  const std::span parts = std::span(state.parts).first(count);
  const uint16_t pieces = piece_count(max_parts / count, range / count);
  for (int64_t n = count; n-- > 0;) {
    parts[n].offer({kernel.function, kernel.state, arguments, &stop, part_begin(n, count, range),
                    part_begin(n + 1, count, range), pieces, static_cast<uint16_t>(count)});
  }
  // The caller also takes the part of a worker that has not begun, so it never waits for one to wake.
  parts[0].run_all(Part::From::front);
  for (Part& part : parts.subspan(1))
    if (!part.is_done()) part.run_all(Part::From::back);
  Outcome first;
  for (Part& part : parts) {
    Outcome outcome = part.finish();
    if (!first.failed()) first = std::move(outcome);
  }
  state.busy.store(false, std::memory_order_release);

  if (first.exception) std::rethrow_exception(first.exception);
  return first.status;
}

}  // namespace pliant
