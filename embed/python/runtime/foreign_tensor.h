#pragma once

#include <optional>
#include <vector>

#include "embed/python/runtime/text.h"
#include "serialize/dlpack.h"

namespace pliant::python {

// The tensor of a DLPack capsule or of an object with __dlpack__, which stays valid while the capsule that is added to
// `borrowed` lives. Nothing for other objects, and for those that refuse but that numpy may still read.
std::optional<ForeignTensor> to_foreign_tensor(nb::handle value, std::vector<nb::object>& borrowed);

}  // namespace pliant::python
