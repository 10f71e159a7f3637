#pragma once

#include <nanobind/nanobind.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "embed/python/runtime/gil.h"

namespace pliant::python {

// For long work without the GIL to call now and then. Throws what a signal's handler raises, as on Ctrl-C.
inline void handle_signals() {
  if (syscall(SYS_gettid) != getpid()) return;  // Python handles them on its main thread alone.
  const WithGil locked;
  if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
}

}  // namespace pliant::python
