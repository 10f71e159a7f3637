#include "embed/python/runtime/options.h"

#include <nanobind/nanobind.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cmath>
#include <map>

#include "embed/python/gil.h"
#include "vm/cpu_count.h"
#include "vm/error.h"
#include "vm/thread_pool.h"

namespace pliant::python {
namespace {

std::shared_ptr<ThreadPool> shared_pool(int threads) {
  static std::map<int, std::weak_ptr<ThreadPool>> pools;  // The GIL guards it.
  std::shared_ptr<ThreadPool> pool = pools[threads].lock();
  if (!pool) pools[threads] = pool = std::make_shared<ThreadPool>(threads);
  return pool;
}

void handle_signals() {
  if (syscall(SYS_gettid) != getpid()) return;  // Python handles them on its main thread alone.
  const WithGil locked;
  if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
}

}  // namespace

ModelOptions::ModelOptions(std::optional<int> thread_count, std::optional<int64_t> memory_limit)
    : threads(thread_count), context{.memory_limit = memory_limit} {
  if (memory_limit && *memory_limit < 0)
    throw Error(ErrorCode::usage, "the memory limit {} is negative", *memory_limit);
  const int count = threads ? *threads : default_thread_count();
  if (count != 1) context.pool = threads ? std::make_shared<ThreadPool>(count) : shared_pool(count);
}

RunOptions run_options(std::optional<double> timeout, const Cancellation* cancel) {
  RunOptions options{.cancel = cancel ? &cancel->flag : nullptr, .heartbeat = handle_signals};
  if (timeout) {
    if (std::isnan(*timeout) || *timeout < 0) throw Error(ErrorCode::usage, "{} seconds is no time limit", *timeout);
    options.timeout.emplace(*timeout);
  }
  return options;
}

}  // namespace pliant::python
