#include "embed/python/runtime/host_function.h"

#include "embed/python/runtime/arrays.h"
#include "embed/python/runtime/gil.h"
#include "vm/core/error.h"

namespace pliant::python {
namespace {

// A reference that may be dropped without the GIL.
std::shared_ptr<PyObject> hold(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* held) {
            const WithGil locked;
            Py_DECREF(held);
          }};
}

// Before Python 3.12, an error's value need not be an exception object yet.
nb::object exception_of(nb::python_error& error) {
  PyObject *type = nullptr, *value = nullptr, *traceback = nullptr;
  error.restore();
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  if (traceback) PyException_SetTraceback(value, traceback);
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  return nb::steal(value);
}

std::vector<Datum> results_from(const nb::object& returned, const Import& import) {
  const size_t count = import.outputs.size();
  const bool is_list = nb::isinstance<nb::list>(returned) && !(count == 1 && import.outputs[0].is_sequence);
  const bool is_whole = nb::isinstance<nb::tuple>(returned) || is_list;
  const nb::tuple items = is_whole                           ? nb::tuple(returned)
                          : count == 0 && returned.is_none() ? nb::tuple()
                                                             : nb::make_tuple(returned);
  if (items.size() != count) throw Error(ErrorCode::run, "expected {} result(s), found {}", count, items.size());
  std::vector<Datum> results;
  std::vector<nb::object> borrowed;
  results.reserve(count);
  for (size_t i = 0; i < count; ++i)
    results.push_back(copy_of(to_datum(items[i], import.outputs[i], borrowed, "result")));
  return results;
}

std::vector<Datum> call(nb::handle function, const Import& import, std::span<const Datum> arguments) {
  const WithGil locked;
  try {
    nb::list operands;
    const nb::dict attributes;
    for (size_t i = 0; i < arguments.size(); ++i) {
      const nb::object value = from_datum(copy_of(arguments[i]), import.inputs[i]);
      const auto* tensor = std::get_if<Tensor>(&arguments[i]);
      if (i < import.operand_count()) {
        operands.append(value);
      } else {
        attributes[to_str(import.inputs[i].name)] = tensor && tensor->rank() == 0 ? value.attr("item")() : value;
      }
    }
    const nb::tuple positional(operands);
    PyObject* returned = or_sleep([&] { return PyObject_Call(function.ptr(), positional.ptr(), attributes.ptr()); });
    return results_from(checked(returned), import);
  } catch (nb::python_error& error) {
    const nb::object raised = exception_of(error), text = nb::steal(PyObject_Str(raised.ptr()));
    PyErr_Clear();
    throw HostFailure(fmt::format("{}: {}", Py_TYPE(raised.ptr())->tp_name, text ? from_str(text) : ""), hold(raised));
  }
}

}  // namespace

HostFunctions to_host_functions(const nb::dict& functions) {
  HostFunctions result;
  for (const auto [name, function] : functions) {
    result[from_str(name)] = [held = hold(function)](const Import& import, std::span<const Datum> arguments) {
      return call(held.get(), import, arguments);
    };
  }
  return result;
}

}  // namespace pliant::python
