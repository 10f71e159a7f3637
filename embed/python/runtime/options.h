#pragma once

#include <nanobind/nanobind.h>

#include <atomic>

#include "session/options.h"

namespace pliant::python {

// From an Options of pliant/_options.py.
SessionOptions to_session_options(nanobind::handle options);

struct Cancellation {
  std::atomic<bool> flag = false;
};

// A run on the main thread also calls Python's signal handlers, and stops with what they raise.
RunOptions run_options(nanobind::handle timeout, nanobind::handle cancel);

}  // namespace pliant::python
