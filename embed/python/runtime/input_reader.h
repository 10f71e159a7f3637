#pragma once

#include <span>
#include <vector>

#include "embed/python/runtime/text.h"
#include "vm/program/signature.h"

namespace pliant::python {

// Puts the inputs of a call in the order of `ports`, which must outlive it. All of it needs the GIL.
class InputReader {
  struct Lists {
    std::vector<Datum> values;
    std::vector<nb::object> borrowed;  // Another thread could drop the caller's references during the run.
  };

 public:
  // Gives its lists back to the reader, so that a warm call allocates only its outputs.
  class Inputs {
   public:
    explicit Inputs(InputReader& reader) : reader_(reader), lists_(std::move(reader.spare_)) {}
    Inputs(Inputs&&) = default;
    ~Inputs();

    std::span<const Datum> values() const { return lists_.values; }

   private:
    friend InputReader;
    InputReader& reader_;
    Lists lists_;
  };

  explicit InputReader(std::span<const Port> ports);

  // `given` is a mapping by name, or a list or tuple by position.
  Inputs read(nb::handle given);
  // Only the inputs that have no rank, which is enough to choose a compilation; that may take others besides. With
  // `takes_types`, each keeps its own element type.
  Inputs read_unranked(nb::handle given, bool takes_types);

 private:
  void read_by_name(nb::handle given, Lists& inputs) const;
  void read_by_position(nb::handle given, Lists& inputs) const;

  std::span<const Port> ports_;
  std::vector<nb::object> names_;
  Lists spare_;
};

}  // namespace pliant::python
