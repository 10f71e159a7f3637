#include "embed/python/runtime/options.h"

#include <nanobind/nanobind.h>

#include <cmath>
#include <map>

#include "embed/python/signals.h"
#include "vm/core/error.h"
#include "vm/platform/cpu_count.h"
#include "vm/run/thread_pool.h"

namespace pliant::python {
namespace {

std::shared_ptr<ThreadPool> shared_pool(int threads) {
  static std::map<int, std::weak_ptr<ThreadPool>> pools;  // The GIL guards it.
  std::shared_ptr<ThreadPool> pool = pools[threads].lock();
  if (!pool) pools[threads] = pool = std::make_shared<ThreadPool>(threads);
  return pool;
}

}  // namespace

ModelOptions::ModelOptions(std::optional<int> thread_count, std::optional<int64_t> memory_limit)
    : threads(thread_count), context{.memory_limit = memory_limit} {
  if (memory_limit && *memory_limit < 0)
    throw Error(ErrorCode::usage, "the memory limit {} is negative", *memory_limit);
  const int count = threads ? *threads : default_thread_count();
  if (count != 1) context.pool = threads ? std::make_shared<ThreadPool>(count) : shared_pool(count);
}

RunOptions run_options(nanobind::handle timeout, nanobind::handle cancel) {
  RunOptions options{.heartbeat = handle_signals};
  if (!cancel.is_none()) {
    if (!nanobind::isinstance<Cancellation>(cancel))
      throw Error(ErrorCode::usage, "cancel must be a pliant.Cancellation, not {}",
                  nanobind::inst_name(cancel).c_str());
    options.cancel = &nanobind::cast<const Cancellation&>(cancel).flag;
  }
  if (!timeout.is_none()) {
    double seconds = 0;
    if (!nanobind::try_cast(timeout, seconds))
      throw Error(ErrorCode::usage, "timeout must be a number of seconds, not {}",
                  nanobind::inst_name(timeout).c_str());
    if (std::isnan(seconds) || seconds < 0) throw Error(ErrorCode::usage, "{} seconds is no time limit", seconds);
    options.timeout.emplace(seconds);
  }
  return options;
}

}  // namespace pliant::python
