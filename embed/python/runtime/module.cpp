// pliant._runtime, which holds no compiler. _runtime.pyi describes it.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>

#include "embed/python/ports.h"
#include "embed/python/runtime/arrays.h"
#include "embed/python/runtime/runner.h"
#include "ops/bind.h"
#include "serialize/executable_file.h"
#include "vm/error.h"
#include "vm/thread_pool.h"

namespace pliant::python {
namespace {

using namespace nb::literals;
using Unlocked = nb::call_guard<nb::gil_scoped_release>;

void raise_error(ErrorCode code, std::string_view message) {
  const nb::object type = nb::module_::import_("pliant._errors").attr("BY_CODE")[nb::int_(static_cast<int>(code))];
  const nb::object text = checked(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "backslashreplace"));
  PyErr_SetObject(type.ptr(), text.ptr());
}

void translate(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    raise_error(error.code(), error.what());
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

void construct_runner(Runner* self, const Program& program, const ContextOptions& options) {
  std::shared_ptr<const Executable> executable;
  {
    const nb::gil_scoped_release unlocked;
    executable = make_executable(program);
  }
  new (self) Runner(std::move(executable), options);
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
      .def("save", save_program, Unlocked());

  nb::class_<ContextOptions>(module, "ContextOptions")
      .def("__init__", construct_options, "threads"_a.none(), "memory_limit"_a.none());

  nb::class_<Runner>(module, "Runner")
      .def("__init__", construct_runner)
      .def("run", &Runner::run, "inputs"_a.none(), "timeout"_a = nb::none(), "See pliant.Model.run.")
      .def_prop_ro("program", [](const Runner& self) -> const Program& { return self.executable().program(); })
      .def_prop_ro("inputs", [](const Runner& self) { return to_python(self.executable().inputs()); })
      .def_prop_ro("outputs", [](const Runner& self) { return to_python(self.executable().outputs()); });
}

}  // namespace pliant::python
