#pragma once

#include <span>

#include "embed/python/runtime/text.h"
#include "vm/program/signature.h"

namespace pliant::python {

inline nb::object to_python(const Extent& extent) {
  if (extent.is_fixed()) return nb::int_(extent.size);
  return extent.name.empty() ? nb::none() : to_str(extent.name);
}

// A tuple of pliant.Port.
inline nb::tuple to_python(std::span<const Port> ports) {
  const nb::object make_port = nb::module_::import_("pliant._port").attr("make_port");
  nb::list result;
  for (const Port& port : ports) {
    nb::list shape;
    if (port.shape)
      for (const Extent& extent : *port.shape) shape.append(to_python(extent));
    result.append(make_port(to_str(port.name), to_str(info(port.dtype).numpy_name),
                            port.shape ? nb::object(nb::tuple(shape)) : nb::none(), port.is_sequence, port.is_optional,
                            port.default_value.has_value(),
                            port.key_dtype ? to_str(info(*port.key_dtype).numpy_name) : nb::none()));
  }
  return nb::tuple(result);
}

}  // namespace pliant::python
