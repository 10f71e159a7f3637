#pragma once

#include <nanobind/stl/filesystem.h>

#include "embed/python/text.h"
#include "frontends/source_model.h"

namespace pliant::python {

// From a path, or from a HeldFile of _held_file.py.
inline SourceModel to_source_model(nb::handle given) {
  if (!nb::hasattr(given, "content")) return nb::cast<std::filesystem::path>(given);
  SourceModel source(nb::cast<std::filesystem::path>(given.attr("path")));
  source.content = nb::cast<SharedBytes>(given.attr("content"));
  if (const nb::object files = given.attr("external_data"); !files.is_none()) {
    source.external_data.emplace();
    for (const auto [location, bytes] : nb::cast<nb::dict>(files))
      source.external_data->emplace(from_str(location), nb::cast<SharedBytes>(bytes));
  }
  return source;
}

}  // namespace pliant::python
