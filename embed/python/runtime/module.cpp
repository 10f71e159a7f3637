// pliant._runtime, which holds no compiler. _runtime.pyi describes it.
#include "embed/python/runtime/arrays.h"
#include "embed/python/runtime/errors.h"
#include "embed/python/runtime/options.h"
#include "embed/python/runtime/session.h"
#include "embed/python/runtime/stream_runner.h"
#include "session/onnx_runtime.h"

namespace pliant::python {

NB_MODULE(_runtime, module) {
  import_numpy();
  nb::register_exception_translator([](const std::exception_ptr& exception, void*) { raise_in_python(exception); });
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
