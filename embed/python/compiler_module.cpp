// pliant._compiler, whose one job is to bring the compiler into the process when pliant._runtime first needs it.
#include <nanobind/nanobind.h>

#include "embed/compiler/driver.h"

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares the parameter.
NB_MODULE(_compiler, module) { module.attr("compiler") = nanobind::capsule(&pliant::linked_compiler()); }
