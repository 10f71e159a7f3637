#include "embed/python/runtime/input_reader.h"

#include "embed/python/runtime/arrays.h"
#include "vm/core/error.h"

namespace pliant::python {

InputReader::InputReader(std::span<const Port> ports) : ports_(ports) {
  for (const Port& port : ports) {
    // Interned like the literals in the caller's code, so that a dictionary finds them by address.
    PyObject* name = to_str(port.name).release().ptr();
    PyUnicode_InternInPlace(&name);
    names_.push_back(nb::steal(name));
  }
}

void InputReader::read(nb::handle given, Inputs& inputs) const {
  if (PyDict_Check(given.ptr())) {
    read_by_name(given, inputs);
  } else if (PyList_Check(given.ptr()) || PyTuple_Check(given.ptr())) {
    read_by_position(given, inputs);
  } else if (nb::hasattr(given, "keys")) {
    read_by_name(nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(given), inputs);
  } else {
    throw Error(ErrorCode::input, "inputs must be a dict by name or a list by position, not of type {}",
                Py_TYPE(given.ptr())->tp_name);
  }
}

void InputReader::read_by_name(nb::handle given, Inputs& inputs) const {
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

void InputReader::read_by_position(nb::handle given, Inputs& inputs) const {
  // Converting an item can run Python code, so the length is read anew each time.
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(given.ptr()); ++i) {
    if (i == std::ssize(ports_))
      throw Error(ErrorCode::input, "the model has {} inputs, but was given {}", ports_.size(), nb::len(given));
    const nb::object item = nb::borrow(PySequence_Fast_GET_ITEM(given.ptr(), i));
    inputs.values.push_back(to_datum(item, ports_[i], inputs.borrowed));
  }
}

}  // namespace pliant::python
