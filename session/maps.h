#pragma once

#include <span>
#include <vector>

#include "vm/program/signature.h"

// For interfaces that carry only tensors. There a map called NAME is the two tensors NAME.keys and NAME.values.
namespace pliant {

std::vector<Port> with_maps_apart(std::span<const Port> ports);

// From values of `ports` to values of with_maps_apart(ports), and back.
std::vector<Datum> take_maps_apart(std::span<const Port> ports, std::vector<Datum> values);
std::vector<Datum> put_maps_together(std::span<const Port> ports, std::vector<Datum> values);

}  // namespace pliant
