#pragma once

#include <nanobind/nanobind.h>

#include <atomic>
#include <optional>

#include "vm/run/context.h"

namespace pliant::python {

// How a model runs, and how that was asked for.
struct ModelOptions {
  // Models that are given no number of threads share one pool.
  ModelOptions(std::optional<int> thread_count, std::optional<int64_t> memory_limit);

  std::optional<int> threads;
  ContextOptions context;
};

struct Cancellation {
  std::atomic<bool> flag = false;
};

// A run on the main thread also calls Python's signal handlers, and stops with what they raise.
RunOptions run_options(nanobind::handle timeout, nanobind::handle cancel);

}  // namespace pliant::python
