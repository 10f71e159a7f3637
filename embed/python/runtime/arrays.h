#pragma once

#include <vector>

#include "embed/python/text.h"
#include "vm/signature.h"

// Between numpy and Datum. All of it needs the GIL.
namespace pliant::python {

void import_numpy();

// The result may borrow the memory of arrays, which are added to `borrowed`. Throws an input error that names `port`.
Datum to_datum(nb::handle value, const Port& port, std::vector<nb::object>& borrowed, const char* role = "input");

// Arrays of numbers share the tensors' memory.
nb::object from_datum(const Datum& datum);

}  // namespace pliant::python
