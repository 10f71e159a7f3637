#pragma once

#include <memory>
#include <stdexcept>

#include "embed/python/runtime/text.h"
#include "vm/link/host_function.h"

namespace pliant::python {

// What a host function written in Python raised.
struct HostFailure : std::runtime_error {
  HostFailure(const std::string& message, std::shared_ptr<PyObject> exception)
      : std::runtime_error(message), raised(std::move(exception)) {}

  std::shared_ptr<PyObject> raised;
};

// From a dict of callables by name. They take the GIL when they are called and when they are destroyed.
HostFunctions to_host_functions(const nb::dict& functions);

}  // namespace pliant::python
