#pragma once

#include <exception>

// From Pliant's exceptions to Python's. It needs the GIL.
namespace pliant::python {

// Sets Python's error for an Error or for a lack of memory, and throws anything else.
void raise_in_python(const std::exception_ptr& exception);

}  // namespace pliant::python
