// pliant._runtime, which holds no compiler. _runtime.pyi describes it.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>

#include "embed/python/gil.h"
#include "embed/python/libraries.h"
#include "embed/python/ports.h"
#include "embed/python/runtime/arrays.h"
#include "embed/python/runtime/host_function.h"
#include "embed/python/runtime/runner.h"
#include "embed/python/runtime/stream_runner.h"
#include "ops/bind.h"
#include "serialize/executable_file.h"
#include "serialize/shared_copy.h"
#include "vm/core/error.h"

namespace pliant::python {
namespace {

using namespace nb::literals;
using Unlocked = nb::call_guard<WithoutGil>;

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

void construct_runner(Runner* self, const Program& program, const ModelOptions& options, const nb::list& libraries,
                      const nb::dict& functions, nb::handle entry) {
  const std::vector<Library> linked = to_libraries(libraries);
  const HostFunctions hosted = to_host_functions(functions);
  const std::optional<std::string> name = entry.is_none() ? std::nullopt : std::optional(from_str(entry));
  std::shared_ptr<const Executable> executable;
  {
    const WithoutGil unlocked;
    Program whole = link(program, linked);
    executable =
        make_executable(name ? with_entry(std::move(whole), *name) : std::move(whole), active_target(), hosted);
  }
  new (self) Runner(std::move(executable), options, functions);
}

nb::tuple exports_of(const Program& program) {
  nb::list names;
  for (const Function& function : program.functions)
    if (!function.exported_as.empty()) names.append(to_str(function.exported_as));
  return nb::tuple(names);
}

nb::bytes to_bytes(const Program& program) {
  const std::string bytes = program_to_bytes(program);
  return nb::bytes(bytes.data(), bytes.size());
}

Program from_bytes(const nb::bytes& bytes) {
  const std::string_view view(bytes.c_str(), bytes.size());
  const WithoutGil unlocked;
  return program_from_bytes(view);
}

nb::object run(Runner& runner, nb::handle inputs, nb::handle timeout, nb::handle cancel) {
  return runner.run(inputs, run_options(timeout, cancel));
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
  module.def("is_executable", [](const nb::bytes& bytes) { return is_executable({bytes.c_str(), bytes.size()}); });
  module.def("type_and_shape", type_and_shape, "value"_a.none(), "input"_a);
  nb::class_<SharedBytes>(module, "FileBytes")
      .def("__init__",
           [](SharedBytes* self, const nb::bytes& bytes) {
             new (self) SharedBytes(copy_bytes({bytes.c_str(), bytes.size()}));
           })
      .def_static(
          "read", [](const std::filesystem::path& path) { return shared_copy(InputFile(path)); }, Unlocked())
      .def("__reduce__", [](const SharedBytes& self) {
        return nb::make_tuple(nb::type<SharedBytes>(), nb::make_tuple(nb::bytes(self.view.data(), self.view.size())));
      });

  nb::class_<Program>(module, "Program")
      .def_static(
          "load",
          [](const std::filesystem::path& path, bool check_weights) { return load_program(path, {check_weights}); },
          Unlocked())
      .def_static("from_bytes", from_bytes)
      .def("to_bytes", to_bytes)
      .def_prop_ro("exports", exports_of)
      .def_prop_ro("metadata", [](const Program& self) { return to_dict(self.metadata); })
      .def("save", save_program, Unlocked());

  nb::class_<ModelOptions>(module, "ContextOptions")
      .def(nb::init<std::optional<int>, std::optional<int64_t>>(), "threads"_a.none(), "memory_limit"_a.none())
      .def_ro("threads", &ModelOptions::threads)
      .def_prop_ro("memory_limit", [](const ModelOptions& self) { return self.context.memory_limit; });

  nb::class_<Cancellation>(module, "Cancellation", "Lets any thread stop the runs that are given it as `cancel`.")
      .def(nb::init())
      .def(
          "cancel", [](Cancellation& self) { self.flag = true; },
          "Stops those runs, and any later ones, with `pliant.CancelledError`.")
      .def(
          "reset", [](Cancellation& self) { self.flag = false; }, "Lets later runs go on again.")
      .def_prop_ro("is_cancelled", [](const Cancellation& self) { return self.flag.load(); });

  nb::class_<Runner>(module, "Runner")
      .def("__init__", construct_runner, "program"_a, "options"_a, "libraries"_a, "functions"_a, "entry"_a.none())
      .def("run", run, "inputs"_a.none(), nb::kw_only(), "timeout"_a = nb::none(), "cancel"_a = nb::none(),
           "See pliant.Model.run.")
      .def("release_memory", &Runner::release_memory)
      .def_prop_ro("options", &Runner::options)
      .def_prop_ro("functions", &Runner::functions)
      .def_prop_ro("program", [](const Runner& self) -> const Program& { return self.executable()->program(); })
      .def_prop_ro("inputs", [](const Runner& self) { return to_python(self.executable()->inputs()); })
      .def_prop_ro("outputs", [](const Runner& self) { return to_python(self.executable()->outputs()); });

  define_stream_runner(module);
}

}  // namespace pliant::python
