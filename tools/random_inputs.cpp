#include "tools/random_inputs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <cstring>
#include <random>
#include <set>

#include "session/elements.h"
#include "vm/core/error.h"

namespace pliant::tools {
namespace {

bool needs_value(const Port& port, const Datum& value) {
  return std::holds_alternative<None>(value) && !port.default_value && !port.is_optional;
}

// What --dim calls an axis.
std::string axis_name(const Port& port, size_t axis) {
  const std::string& name = (*port.shape)[axis].name;
  return name.empty() ? fmt::format("{}:{}", port.name, axis) : name;
}

// Checks `dims` against the inputs, and adds the sizes of those that are given.
Sizes known_sizes(std::span<const Port> ports, const Sizes& dims, std::span<const Datum> values) {
  Sizes sizes = dims;
  std::set<std::string> names;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (!ports[i].shape) continue;
    const auto* given = std::get_if<Tensor>(&values[i]);
    for (size_t axis = 0; axis < ports[i].shape->size(); ++axis) {
      if ((*ports[i].shape)[axis].is_fixed()) continue;
      const std::string& name = *names.insert(axis_name(ports[i], axis)).first;
      if (!given || axis >= given->rank()) continue;
      const int64_t size = given->shape()[axis];
      if (sizes.try_emplace(name, size).first->second != size && dims.contains(name))
        throw Error(ErrorCode::usage, "--dim {}={} disagrees with input {:?}, which is {}", name, dims.at(name),
                    ports[i].name, describe(*given));
    }
  }
  for (const auto& [name, size] : dims)
    if (!names.contains(name))
      throw Error(ErrorCode::usage, "--dim {}={}: the model has no such size; {}", name, size,
                  names.empty() ? "none of its sizes varies" : fmt::format("it has {}", fmt::join(names, ", ")));
  return sizes;
}

// Floats lie in [-1, 1]. Integers are 0 or 1, which suits most indices and masks. Strings are one letter.
Tensor random_tensor(DType dtype, std::span<const int64_t> shape, std::mt19937_64& random) {
  Tensor tensor = Tensor::allocate(dtype, shape);
  const auto uniform = [&] { return std::ldexp(static_cast<double>(random() >> 11), -52) - 1; };
  const auto set_bits = [&](int64_t index, uint64_t bits) {
    std::memcpy(static_cast<char*>(tensor.data()) + index * size_of(dtype), &bits, size_of(dtype));
  };
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (dtype == DType::f32) {
      tensor.elements<float>()[i] = static_cast<float>(uniform());
    } else if (dtype == DType::f64) {
      tensor.elements<double>()[i] = uniform();
    } else if (dtype == DType::string) {
      tensor.elements<std::string>()[i] = static_cast<char>('a' + random() % 26);
    } else if (is_float(dtype)) {
      do {
        set_bits(i, random() >> (64 - info(dtype).bits));
      } while (!(std::abs(number_at(tensor, i)) <= 1));
    } else {
      set_bits(i, random() >> 63);
    }
  }
  return tensor;
}

}  // namespace

void add_random_inputs(std::span<const Port> ports, const Sizes& dims, std::span<Datum> values) {
  Sizes sizes = known_sizes(ports, dims, values);
  std::vector<std::string> chosen;
  for (size_t i = 0; i < ports.size(); ++i) {
    const Port& port = ports[i];
    if (!needs_value(port, values[i])) continue;
    if (!port.shape)
      throw Error(ErrorCode::unknown_rank, "input {:?} has no declared rank: give it with -i, or give its shape",
                  port.name);
    std::vector<int64_t> shape;
    for (size_t axis = 0; axis < port.shape->size(); ++axis) {
      if (const Extent& extent = (*port.shape)[axis]; extent.is_fixed()) {
        shape.push_back(extent.size);
        continue;
      }
      const auto [entry, is_new] = sizes.try_emplace(axis_name(port, axis), 1);
      if (is_new) chosen.push_back(entry->first + "=1");
      shape.push_back(entry->second);
    }
    // A seed for each input keeps its values the same whichever others are given.
    std::mt19937_64 random(i);
    const Tensor tensor = random_tensor(port.dtype, shape, random);
    values[i] = port.is_sequence ? Datum(Sequence({tensor, random_tensor(port.dtype, shape, random)})) : tensor;
    fmt::print("random input {}  {}\n", port.name, describe(values[i]));
  }
  if (!chosen.empty()) fmt::print("chose {}; --dim sets these\n", fmt::join(chosen, ", "));
}

}  // namespace pliant::tools
