#include "embed/python/runtime/runner.h"

#include <cmath>

#include "embed/python/runtime/arrays.h"
#include "vm/error.h"

namespace pliant::python {

// What one run needs. It is used again, so that a warm call allocates only its outputs.
struct Runner::Call {
  Context context;
  std::vector<Datum> inputs;
  std::vector<nb::object> borrowed;  // Another thread could drop the caller's references during the run.
  std::unique_ptr<Call> next_idle;
};

Runner::Runner(std::shared_ptr<const Executable> executable, ContextOptions options)
    : executable_(std::move(executable)), options_(std::move(options)) {
  for (const Port& port : executable_->inputs()) {
    // Interned like the literals in the caller's code, so that a dictionary finds them by address.
    PyObject* name = to_str(port.name).release().ptr();
    PyUnicode_InternInPlace(&name);
    input_names_.push_back(nb::steal(name));
  }
}

Runner::~Runner() = default;

std::unique_ptr<Runner::Call, Runner::Recycle> Runner::begin_call() {
  if (!idle_) return {new Call{Context(executable_, options_)}, {this}};
  Call* call = idle_.release();
  idle_ = std::move(call->next_idle);
  return {call, {this}};
}

void Runner::Recycle::operator()(Call* call) const noexcept {
  call->inputs.clear();
  call->borrowed.clear();
  call->next_idle = std::move(runner->idle_);
  runner->idle_.reset(call);
}

void Runner::take_by_name(nb::handle inputs, Call& call) const {
  const std::vector<Port>& ports = executable_->inputs();
  Py_ssize_t found = 0;
  for (size_t i = 0; i < ports.size(); ++i) {
    const nb::object value = nb::borrow(PyDict_GetItem(inputs.ptr(), input_names_[i].ptr()));
    found += value.is_valid();
    call.inputs.push_back(value.is_valid() ? to_datum(value, ports[i], call.borrowed) : None());
  }
  if (found == PyDict_GET_SIZE(inputs.ptr())) return;
  for (const nb::handle key : inputs)
    find_input(ports, from_str(nb::isinstance<nb::str>(key) ? nb::str(key) : nb::repr(key)));
  throw Error(ErrorCode::input, "the names of inputs must be strings");
}

void Runner::take_by_position(nb::handle inputs, Call& call) const {
  const std::vector<Port>& ports = executable_->inputs();
  // Converting an item can run Python code, so the length is read anew each time.
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(inputs.ptr()); ++i) {
    if (i == std::ssize(ports))
      throw Error(ErrorCode::input, "the model has {} inputs, but was given {}", ports.size(), nb::len(inputs));
    call.inputs.push_back(to_datum(nb::borrow(PySequence_Fast_GET_ITEM(inputs.ptr(), i)), ports[i], call.borrowed));
  }
}

nb::object Runner::run(nb::handle inputs, std::optional<double> timeout) {
  RunOptions options;
  if (timeout) {
    if (std::isnan(*timeout) || *timeout < 0) throw Error(ErrorCode::usage, "{} seconds is no time limit", *timeout);
    options.timeout.emplace(*timeout);
  }

  const auto call = begin_call();
  if (PyDict_Check(inputs.ptr())) {
    take_by_name(inputs, *call);
  } else if (PyList_Check(inputs.ptr()) || PyTuple_Check(inputs.ptr())) {
    take_by_position(inputs, *call);
  } else if (nb::hasattr(inputs, "keys")) {
    take_by_name(nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(inputs), *call);
  } else {
    throw Error(ErrorCode::input, "inputs must be a dict by name or a list by position, not of type {}",
                Py_TYPE(inputs.ptr())->tp_name);
  }

  std::vector<Datum> outputs;
  {
    const nb::gil_scoped_release unlocked;
    outputs = call->context.run(call->inputs, options);
  }

  nb::object result = checked(PyList_New(std::ssize(outputs)));
  for (Py_ssize_t i = 0; i < std::ssize(outputs); ++i)
    PyList_SET_ITEM(result.ptr(), i, from_datum(outputs[i]).release().ptr());
  return result;
}

}  // namespace pliant::python
