#pragma once

#include "embed/python/runtime/text.h"

namespace pliant::python {

// Adds the class StreamRunner, which _runtime.pyi describes.
void define_stream_runner(nb::module_& module);

}  // namespace pliant::python
