#include "embed/python/runtime/input_reader.h"

#include "embed/python/runtime/arrays.h"
#include "vm/core/error.h"

namespace pliant::python {
namespace {

// Gives a dict, a list or a tuple.
nb::object as_builtin(nb::handle given) {
  if (PyDict_Check(given.ptr()) || PyList_Check(given.ptr()) || PyTuple_Check(given.ptr())) return nb::borrow(given);
  if (nb::hasattr(given, "keys")) return nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(given);
  throw Error(ErrorCode::input, "inputs must be a dict by name or a list by position, not of type {}",
              Py_TYPE(given.ptr())->tp_name);
}

}  // namespace

// Dropping a reference can run Python code, which may call the model, so the lists go back only after that.
InputReader::Inputs::~Inputs() {
  lists_.values.clear();
  lists_.borrowed.clear();
  if (lists_.values.capacity() > 0) reader_.spare_ = std::move(lists_);
}

InputReader::InputReader(std::span<const Port> ports) : ports_(ports) {
  for (const Port& port : ports) {
    // Interned like the literals in the caller's code, so that a dictionary finds them by address.
    PyObject* name = to_str(port.name).release().ptr();
    PyUnicode_InternInPlace(&name);
    names_.push_back(nb::steal(name));
  }
}

InputReader::Inputs InputReader::read(nb::handle given) {
  Inputs inputs(*this);
  const nb::object all = as_builtin(given);
  PyDict_Check(all.ptr()) ? read_by_name(all, inputs.lists_) : read_by_position(all, inputs.lists_);
  return inputs;
}

InputReader::Inputs InputReader::read_unranked(nb::handle given, bool takes_types) {
  Inputs inputs(*this);
  inputs.lists_.values.resize(ports_.size());
  const nb::object all = as_builtin(given);
  for (Py_ssize_t i = 0; i < std::ssize(ports_); ++i) {
    if (ports_[i].shape) continue;
    const nb::object value =
        nb::borrow(PyDict_Check(all.ptr())                   ? PyDict_GetItem(all.ptr(), names_[i].ptr())
                   : i < PySequence_Fast_GET_SIZE(all.ptr()) ? PySequence_Fast_GET_ITEM(all.ptr(), i)
                                                             : nullptr);
    if (!value.is_valid()) continue;
    Port port = ports_[i];
    if (takes_types) port.dtype = own_dtype(value, port);
    inputs.lists_.values[i] = to_datum(value, port, inputs.lists_.borrowed);
  }
  return inputs;
}

void InputReader::read_by_name(nb::handle given, Lists& inputs) const {
  Py_ssize_t found = 0;
  for (size_t i = 0; i < ports_.size(); ++i) {
    const nb::object value = nb::borrow(PyDict_GetItem(given.ptr(), names_[i].ptr()));
    found += value.is_valid();
    inputs.values.push_back(value.is_valid() ? to_datum(value, ports_[i], inputs.borrowed) : None());
  }
  if (found == PyDict_GET_SIZE(given.ptr())) return;
  for (const nb::handle key : given)
    find_input(ports_, from_str(nb::isinstance<nb::str>(key) ? nb::str(key) : nb::repr(key)));
  throw Error(ErrorCode::input, "the names of inputs must be strings");
}

void InputReader::read_by_position(nb::handle given, Lists& inputs) const {
  // Converting an item can run Python code, so the length is read anew each time.
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(given.ptr()); ++i) {
    if (i == std::ssize(ports_))
      throw Error(ErrorCode::input, "the model has {} inputs, but was given {}", ports_.size(), nb::len(given));
    const nb::object item = nb::borrow(PySequence_Fast_GET_ITEM(given.ptr(), i));
    inputs.values.push_back(to_datum(item, ports_[i], inputs.borrowed));
  }
}

}  // namespace pliant::python
