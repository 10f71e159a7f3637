#pragma once

#include <nanobind/nanobind.h>

namespace pliant::python {

// Stage and Procedure of frontends/torch/staging/, for pliant.torch.staging.
void define_staging(nanobind::module_& module);

}  // namespace pliant::python
