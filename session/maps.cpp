#include "session/maps.h"

#include "vm/core/error.h"

namespace pliant {

std::vector<Port> with_maps_apart(std::span<const Port> ports) {
  std::vector<Port> apart;
  for (const Port& port : ports) {
    if (!port.key_dtype) {
      apart.push_back(port);
      continue;
    }
    const Extent entries = port.shape->front().is_fixed() ? port.shape->front() : Extent{.name = port.name + ".size"};
    apart.push_back({.name = port.name + ".keys", .dtype = *port.key_dtype, .shape = std::vector{entries}});
    apart.push_back({.name = port.name + ".values",
                     .dtype = port.dtype,
                     .shape = port.is_sequence ? std::vector{Extent(), entries} : std::vector{entries}});
  }
  return apart;
}

std::vector<Datum> take_maps_apart(std::span<const Port> ports, std::vector<Datum> values) {
  std::vector<Datum> apart;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (!ports[i].key_dtype) {
      apart.push_back(std::move(values[i]));
    } else if (const auto* parts = std::get_if<Sequence>(&values[i])) {
      apart.insert(apart.end(), parts->items().begin(), parts->items().end());
    } else {
      apart.resize(apart.size() + 2);
    }
  }
  return apart;
}

std::vector<Datum> put_maps_together(std::span<const Port> ports, std::vector<Datum> values) {
  std::vector<Datum> together;
  for (auto next = values.begin(); const Port& port : ports) {
    if (!port.key_dtype) {
      together.push_back(std::move(*next++));
      continue;
    }
    const Tensor* keys = std::get_if<Tensor>(&*next++);
    const Tensor* entries = std::get_if<Tensor>(&*next++);
    if (!keys || !entries)
      throw Error(ErrorCode::input, "input {:?} is missing", port.name + (keys ? ".values" : ".keys"));
    together.emplace_back(Sequence({*keys, *entries}));
  }
  return together;
}

}  // namespace pliant
