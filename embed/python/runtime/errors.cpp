#include "embed/python/runtime/errors.h"

#include "embed/python/runtime/host_function.h"
#include "vm/core/error.h"

namespace pliant::python {
namespace {

void raise_error(ErrorCode code, std::string_view message, PyObject* cause = nullptr) {
  const nb::object type = nb::module_::import_("pliant._errors").attr("BY_CODE")[nb::int_(static_cast<int>(code))];
  const nb::object error = type(checked(PyUnicode_DecodeUTF8(message.data(), message.size(), "backslashreplace")));
  if (cause) PyException_SetCause(error.ptr(), Py_NewRef(cause));
  PyErr_SetObject(type.ptr(), error.ptr());
}

// What a host function raised is the error's cause, but KeyboardInterrupt and its like go on as they are.
void raise_error(const Error& error) {
  std::shared_ptr<PyObject> cause;
  try {
    std::rethrow_if_nested(error);
  } catch (const HostFailure& failure) {
    cause = failure.raised;
  } catch (const std::exception&) {
    cause = nullptr;
  }
  if (cause && !PyErr_GivenExceptionMatches(cause.get(), PyExc_Exception))
    return PyErr_SetObject(PyExceptionInstance_Class(cause.get()), cause.get());
  raise_error(error.code(), error.what(), cause.get());
}

}  // namespace

void raise_in_python(const std::exception_ptr& exception) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    raise_error(error);
  } catch (const std::bad_alloc&) {
    raise_error(ErrorCode::limit, "out of memory");
  }
}

}  // namespace pliant::python
