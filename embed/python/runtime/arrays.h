#pragma once

#include <vector>

#include "embed/python/runtime/text.h"
#include "vm/program/signature.h"

// Between numpy and Datum. All of it needs the GIL.
namespace pliant::python {

void import_numpy();

// The result may borrow the memory of arrays, which are added to `borrowed`. Throws an input error that names `port`.
Datum to_datum(nb::handle value, const Port& port, std::vector<nb::object>& borrowed, const char* role = "input");

// Arrays of numbers share the tensors' memory. A map becomes a dict.
nb::object from_datum(const Datum& datum, const Port& port);
// A list of those.
nb::object from_data(std::span<const Datum> data, std::span<const Port> ports);

// For a value that both sides keep: the model may change its tensors later, and Python its arrays.
Datum copy_of(Datum datum);

// The element type of a tensor, or of a sequence's first item. It is the port's for a value that has none of Pliant's.
DType own_dtype(nb::handle value, const Port& port);

}  // namespace pliant::python
