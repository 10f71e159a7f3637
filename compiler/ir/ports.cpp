#include "compiler/ir/ports.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_map>

namespace pliant {
namespace {

Extent extent_of(const Dim& size) {
  if (size.is_constant()) return {.size = size.constant_term()};
  const bool is_named = std::ranges::none_of(size.leaves(), [](const Atom* leaf) { return leaf->name.empty(); });
  return {.name = is_named && is_modest(size) ? to_string(size) : ""};
}

}  // namespace

Type pattern_of(const Port& port) {
  Type type{.dtype = port.dtype};
  if (port.shape) {
    Dims fixed;
    for (const Extent& extent : *port.shape) fixed.emplace_back(extent.is_fixed() ? extent.size : 1);
    type = Type::tensor(port.dtype, std::move(fixed));
    for (size_t axis = 0; axis < type.shape.size(); ++axis)
      if (!(*port.shape)[axis].is_fixed()) type.shape[axis] = kVaries;
  }
  type.kind = port.is_sequence ? Type::Kind::sequence : Type::Kind::tensor;
  type.is_optional = port.is_optional;
  if (!port.key_dtype) return type;
  type.kind = Type::Kind::map;
  type.key_dtype = *port.key_dtype;
  if (port.is_sequence) type.shape.insert(type.shape.begin(), kVaries);
  type.ranks = 1U << type.shape.size();
  return type;
}

Type SignatureTypes::type_of(const Port& port, bool is_input) {
  Type type = pattern_of(port);
  for (size_t axis = 0; type.is_tensor() && axis < type.shape.size(); ++axis) {
    if (type.shape[axis] != kVaries) continue;
    const std::string& name = (*port.shape)[axis].name;
    if (is_input && !name.empty() && !named_.contains(name)) named_[name] = dims_.size_symbol(name);
    type.shape[axis] = named_.contains(name) ? named_[name] : dims_.size_symbol();
  }
  return type;
}

Port port_of(std::string name, const Type& type) {
  Port port{.name = std::move(name),
            .dtype = type.dtype,
            .is_sequence = type.kind == Type::Kind::sequence,
            .is_optional = type.is_optional};
  if (!type.is_ranked()) return port;
  std::ranges::transform(type.shape, std::back_inserter(port.shape.emplace()), extent_of);
  if (type.kind != Type::Kind::map) return port;
  port.key_dtype = type.key_dtype;
  port.is_sequence = type.shape.size() == 2;
  port.shape = std::vector{port.shape->back()};
  return port;
}

std::vector<Port> ports_for(std::span<const std::string> names, const Values& values) {
  std::unordered_map<Dim, std::string> size_names;
  std::set<std::string> taken;
  std::vector<Port> ports;
  for (size_t i = 0; i < values.size(); ++i) {
    const Type& type = values[i].type();
    Port& port = ports.emplace_back(port_of(names[i], type));
    for (size_t axis = 0; type.is_tensor() && axis < type.shape.size(); ++axis) {
      if (type.shape[axis].is_constant()) continue;
      std::string& name = (*port.shape)[axis].name;
      const auto [entry, is_new] = size_names.try_emplace(type.shape[axis], type.shape[axis].as_atom() ? name : "");
      for (size_t n = size_names.size(); is_new && (entry->second.empty() || !taken.insert(entry->second).second); ++n)
        entry->second = fmt::format("size{}", n);
      name = entry->second;
    }
  }
  return ports;
}

}  // namespace pliant
