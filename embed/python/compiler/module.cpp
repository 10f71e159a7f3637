// pliant._compiler, which brings the compiler into the process when pliant._runtime first needs it. _compiler.pyi
// describes it.
#include "embed/compiler/driver.h"
#include "embed/python/compiler/staging.h"

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares the parameter.
NB_MODULE(_compiler, module) {
  module.attr("compiler") = nanobind::capsule(&pliant::linked_compiler());
  pliant::python::define_staging(module);
}
