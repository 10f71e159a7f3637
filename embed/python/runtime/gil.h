#pragma once

#include <Python.h>
#include <unistd.h>

namespace pliant::python {

// While Python exits, it ends a daemon thread that asks for the GIL by unwinding its stack, which aborts the process at
// the first C++ frame that may not throw. Such a thread sleeps here instead, as Python's own do from 3.14.
template <typename CallIntoPython>
auto or_sleep(const CallIntoPython& call) noexcept {
  try {
    return call();
  } catch (...) {
    for (;;) pause();
  }
}

class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  ~WithoutGil() {
    or_sleep([&] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

class WithGil {
 public:
  WithGil() = default;
  WithGil(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = or_sleep(PyGILState_Ensure);
};

}  // namespace pliant::python
