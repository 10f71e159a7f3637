// pliant._runtime, which holds no compiler. _runtime.pyi describes it.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>

#include "embed/python/libraries.h"
#include "embed/python/ports.h"
#include "embed/python/runtime/arrays.h"
#include "embed/python/runtime/host_function.h"
#include "embed/python/runtime/runner.h"
#include "ops/bind.h"
#include "serialize/executable_file.h"
#include "vm/error.h"
#include "vm/thread_pool.h"

namespace pliant::python {
namespace {

using namespace nb::literals;
using Unlocked = nb::call_guard<nb::gil_scoped_release>;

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

void construct_options(ContextOptions* self, std::optional<int> threads, std::optional<int64_t> memory_limit) {
  if (memory_limit && *memory_limit < 0)
    throw Error(ErrorCode::usage, "the memory limit {} is negative", *memory_limit);
  const int count = threads ? *threads : default_thread_count();
  new (self) ContextOptions{count == 1 ? nullptr : std::make_shared<ThreadPool>(count), memory_limit};
}

void construct_runner(Runner* self, const Program& program, const ContextOptions& options, const nb::list& libraries,
                      const nb::dict& functions, nb::handle entry) {
  const std::vector<Library> linked = to_libraries(libraries);
  const HostFunctions hosted = to_host_functions(functions);
  const std::optional<std::string> name = entry.is_none() ? std::nullopt : std::optional(from_str(entry));
  std::shared_ptr<const Executable> executable;
  {
    const nb::gil_scoped_release unlocked;
    Program whole = link(program, linked);
    executable = make_executable(name ? with_entry(std::move(whole), *name) : std::move(whole), active_isa(), hosted);
  }
  new (self) Runner(std::move(executable), options);
}

nb::tuple exports_of(const Program& program) {
  nb::list names;
  for (const Function& function : program.functions)
    if (!function.exported_as.empty()) names.append(to_str(function.exported_as));
  return nb::tuple(names);
}

}  // namespace

NB_MODULE(_runtime, module) {
  import_numpy();
  nb::register_exception_translator(translate);
  nb::set_leak_warnings(false);  // A model that is still alive when Python exits is no leak.
  module.attr("version") = PLIANT_VERSION;
  module.attr("max_rank") = kMaxRank;
  module.attr("max_size") = kMaxElements;

  module.def("is_executable_file", is_executable_file, Unlocked());
  nb::class_<Program>(module, "Program")
      .def_static(
          "load", [](const std::filesystem::path& path) { return load_program(path); }, Unlocked())
      .def_prop_ro("exports", exports_of)
      .def("save", save_program, Unlocked());

  nb::class_<ContextOptions>(module, "ContextOptions")
      .def("__init__", construct_options, "threads"_a.none(), "memory_limit"_a.none());

  nb::class_<Runner>(module, "Runner")
      .def("__init__", construct_runner, "program"_a, "options"_a, "libraries"_a, "functions"_a, "entry"_a.none())
      .def("run", &Runner::run, "inputs"_a.none(), "timeout"_a = nb::none(), "See pliant.Model.run.")
      .def_prop_ro("program", [](const Runner& self) -> const Program& { return self.executable().program(); })
      .def_prop_ro("inputs", [](const Runner& self) { return to_python(self.executable().inputs()); })
      .def_prop_ro("outputs", [](const Runner& self) { return to_python(self.executable().outputs()); });
}

}  // namespace pliant::python
