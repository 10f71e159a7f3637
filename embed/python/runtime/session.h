#pragma once

#include <nanobind/nanobind.h>

namespace pliant::python {

// Defines Source and Session. A pliant::Session is what the latter holds.
void define_session(nanobind::module_& module);

}  // namespace pliant::python
