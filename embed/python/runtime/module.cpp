// pliant._runtime, which holds no compiler. _runtime.pyi describes it.
#include "embed/python/runtime/arrays.h"
#include "embed/python/runtime/host_function.h"
#include "embed/python/runtime/options.h"
#include "embed/python/runtime/session.h"
#include "embed/python/runtime/stream_runner.h"
#include "session/onnx_runtime.h"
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

void translate(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    raise_error(error);
  } catch (const std::bad_alloc&) {
    raise_error(ErrorCode::limit, "out of memory");
  }
}

}  // namespace

NB_MODULE(_runtime, module) {
  import_numpy();
  nb::register_exception_translator(translate);
  nb::set_leak_warnings(false);  // A model that is still alive when Python exits is no leak.
  module.attr("version") = PLIANT_VERSION;
  module.attr("max_rank") = kMaxRank;
  module.attr("max_size") = kMaxElements;
  const nb::dict element_types;
  for (const DTypeInfo& type : kDTypes)
    element_types[nb::int_(static_cast<int>(type.dtype))] = nb::make_tuple(to_str(type.numpy_name), type.bits);
  module.attr("element_types") = element_types;

  module.def("check_config_entry", [](const nb::str& key, const nb::str& value) {
    onnx_runtime::check_config_entry(from_str(key), from_str(value));
  });

  nb::class_<Cancellation>(module, "Cancellation", "Lets any thread stop the runs that are given it as `cancel`.")
      .def(nb::init())
      .def(
          "cancel", [](Cancellation& self) { self.flag = true; },
          "Stops those runs, and any later ones, with `pliant.CancelledError`.")
      .def(
          "reset", [](Cancellation& self) { self.flag = false; }, "Lets later runs go on again.")
      .def_prop_ro("is_cancelled", [](const Cancellation& self) { return self.flag.load(); });

  define_session(module);
  define_stream_runner(module);
}

}  // namespace pliant::python
