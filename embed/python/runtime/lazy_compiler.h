#pragma once

#include "embed/python/runtime/text.h"
#include "session/interface/compiler.h"

namespace pliant::python {

// Calls a function of pliant/_compiling.py, which is the other half of this file. Only this needs the GIL.
nb::object call_compiling(const char* function, const nb::tuple& arguments);

// Imports the compiler when it is first asked for anything, which an executable and a cached model never do.
const Compiler& lazy_compiler();

// Shows the bar, and throws what a signal's handler raises, as on Ctrl-C.
void show_progress(const Progress& progress);

}  // namespace pliant::python
