#pragma once

#include <stdexcept>

#include "embed/python/text.h"
#include "vm/host_function.h"

namespace pliant::python {

// What a host function written in Python raised.
struct HostFailure : std::runtime_error {
  HostFailure(const std::string& message, const nb::python_error& error) : std::runtime_error(message), raised(error) {}

  nb::python_error raised;
};

// From a dict of callables by name. They take the GIL when they are called and when they are destroyed.
HostFunctions to_host_functions(const nb::dict& functions);

}  // namespace pliant::python
