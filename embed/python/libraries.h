#pragma once

#include "embed/python/text.h"
#include "vm/link/link.h"

namespace pliant::python {

// From a list of (name, Program).
inline std::vector<Library> to_libraries(const nb::list& pairs) {
  std::vector<Library> libraries;
  for (const nb::handle pair : pairs) libraries.push_back({from_str(pair[0]), nb::cast<const Program&>(pair[1])});
  return libraries;
}

}  // namespace pliant::python
