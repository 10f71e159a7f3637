#pragma once

#include <span>
#include <vector>

#include "embed/python/text.h"
#include "vm/program/signature.h"

namespace pliant::python {

struct Inputs {
  std::vector<Datum> values;
  std::vector<nb::object> borrowed;  // Another thread could drop the caller's references during the run.
};

// Puts the inputs of a call in the order of `ports`, which must outlive it.
class InputReader {
 public:
  explicit InputReader(std::span<const Port> ports);

  // `given` is a mapping by name, or a list or tuple by position.
  void read(nb::handle given, Inputs& inputs) const;

 private:
  void read_by_name(nb::handle given, Inputs& inputs) const;
  void read_by_position(nb::handle given, Inputs& inputs) const;

  std::span<const Port> ports_;
  std::vector<nb::object> names_;
};

}  // namespace pliant::python
