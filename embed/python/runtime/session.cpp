#include "embed/python/runtime/session.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "embed/python/runtime/bound_session.h"
#include "embed/python/runtime/gil.h"
#include "embed/python/runtime/lazy_compiler.h"
#include "embed/python/runtime/options.h"
#include "embed/python/runtime/ports.h"
#include "serialize/executable_file.h"
#include "session/weights_report.h"

namespace pliant::python {
namespace {

using namespace nb::literals;
using Unlocked = nb::call_guard<WithoutGil>;

nb::bytes to_bytes(std::string_view bytes) { return nb::bytes(bytes.data(), bytes.size()); }

SharedBytes copy_of_bytes(const nb::bytes& bytes) { return copy_bytes({bytes.c_str(), bytes.size()}); }

void source_from_bytes(ModelSource* self, const std::filesystem::path& name, const nb::bytes& content,
                       const nb::dict& external_data) {
  ModelSource::ExternalBytes files;
  for (const auto [location, bytes] : external_data)
    files[from_str(location)] = copy_of_bytes(nb::cast<nb::bytes>(bytes));
  new (self) ModelSource(name, copy_of_bytes(content), std::move(files));
}

void source_from_front_end(ModelSource* self, const std::filesystem::path& name, const nb::capsule& front_end) {
  new (self) ModelSource(name, *static_cast<const FrontEnd*>(front_end.data()));
}

nb::tuple declared_inputs(const ModelSource& source) {
  std::vector<Port> inputs;
  {
    const WithoutGil unlocked;
    inputs = Loader(source, {.use_cache = false}, lazy_compiler()).declared_inputs();
  }
  return to_python(inputs);
}

void open_session(BoundSession* self, const ModelSource& source, nb::handle options) {
  SessionOptions converted = to_session_options(options);
  std::unique_ptr<Session> session;
  {
    const WithoutGil unlocked;
    session = std::make_unique<Session>(source, std::move(converted), lazy_compiler());
  }
  new (self) BoundSession(std::move(session));
}

Program program_to_save(const BoundSession& self, std::span<const std::string> targets = {}) {
  return self.session().with_code_to_save(self.session().latest()->executable()->program(), targets);
}

nb::bytes saved_bytes(const Session& session, const Program& program) {
  std::string bytes;
  {
    const WithoutGil unlocked;
    bytes = program_to_bytes(session.with_code_to_save(program));
  }
  return to_bytes(bytes);
}

nb::tuple parts_of(const BoundSession& self) {
  const Loader& loader = self.session().loader();
  const nb::dict external_data;
  for (const auto& [location, bytes] : loader.source().external_bytes())
    external_data[to_str(location)] = to_bytes(bytes.view);
  nb::list links;
  for (const auto& [name, model] : loader.options().links)
    links.append(nb::make_tuple(to_str(name), saved_bytes(self.session(), std::get<Program>(model))));
  return nb::make_tuple(to_bytes(loader.source().model().content.read().view), external_data, links);
}

nb::object latest_ranks(const BoundSession& self) {
  const std::optional<Variant> variant = self.session().latest_variant();
  if (!variant) return nb::none();
  nb::dict ranks;
  for (const auto& [name, given] : variant->ranks)
    ranks[to_str(name)] =
        nb::make_tuple(given.shape.size(), given.dtype ? nb::cast(static_cast<int>(*given.dtype)) : nb::none());
  return ranks;
}

void select_ranks(const BoundSession& self, const nb::dict& ranks) {
  Variant variant;
  for (const auto [name, type] : ranks) {
    InputShape& given = variant.ranks[from_str(name)];
    given.shape.resize(nb::cast<size_t>(type[0]));
    if (!type[1].is_none()) given.dtype = static_cast<DType>(nb::cast<int>(type[1]));
  }
  const WithoutGil unlocked;
  self.session().select_variant(std::move(variant));
}

nb::tuple exports_of(const BoundSession& self) {
  nb::list names;
  for (const std::string& name : self.session().exports()) names.append(to_str(name));
  return nb::tuple(names);
}

void release_memory(const BoundSession& self) {
  self.session().free_contexts();
  trim_heap();
}

nb::object run_session(BoundSession& self, nb::handle inputs, nb::handle timeout, nb::handle cancel) {
  return self.run(inputs, run_options(timeout, cancel));
}

nb::list run_session_many(BoundSession& self, const nb::tuple& feeds, nb::handle timeout, nb::handle cancel) {
  return self.run_many(feeds, run_options(timeout, cancel));
}

nb::tuple run_profiled(BoundSession& self, nb::handle inputs, nb::handle cancel, size_t max_calls) {
  return self.run_profiled(inputs, run_options(nb::none(), cancel), max_calls);
}

nb::tuple report_weights(BoundSession& self, const nb::tuple& samples) {
  const RunOptions options = run_options(nb::none(), nb::none());
  WeightsReport report;
  for (const nb::handle sample : samples) {
    const std::shared_ptr<Runner> runner = self.runner_for(sample);
    const std::span<const Port> ports = runner->executable()->inputs();
    InputReader reader(ports.first(ports.size() - 1));  // The last input is the report's own.
    const InputReader::Inputs inputs = reader.read(sample);
    const WithoutGil unlocked;
    report.add(*runner, inputs.values(), options);
  }
  const auto as_tuple = [](const WeightsReport::Output& output) {
    return nb::make_tuple(to_str(output.name), output.error, output.changed_shape);
  };
  nb::list outputs, layers;
  for (const WeightsReport::Output& output : report.outputs()) outputs.append(as_tuple(output));
  for (const auto& [name, output] : report.layers()) layers.append(nb::make_tuple(to_str(name), as_tuple(output)));
  return nb::make_tuple(outputs, layers, to_str(report.text()));
}

}  // namespace

void define_session(nb::module_& module) {
  nb::class_<ModelSource>(module, "Source")
      .def(nb::init<const std::filesystem::path&>(), Unlocked())
      .def("__init__", source_from_bytes)
      .def("__init__", source_from_front_end)
      .def_prop_ro("is_executable", &ModelSource::is_executable)
      .def("declared_inputs", declared_inputs);

  using Self = const BoundSession&;
  nb::class_<BoundSession>(module, "Session")
      .def("__init__", open_session)
      .def("run", run_session, "inputs"_a.none(), nb::kw_only(), "timeout"_a = nb::none(), "cancel"_a = nb::none(),
           "See pliant.Model.run.")
      .def("run_many", run_session_many, "feeds"_a, "timeout"_a.none(), "cancel"_a.none())
      .def("run_profiled", run_profiled, "inputs"_a, "cancel"_a.none(), "max_calls"_a)
      .def("release_memory", release_memory, Unlocked())
      .def(
          "save",
          [](Self self, const std::filesystem::path& path, const std::vector<std::string>& targets) {
            save_program(program_to_save(self, targets), path);
          },
          Unlocked())
      .def("to_bytes",
           [](Self self) { return saved_bytes(self.session(), self.session().latest()->executable()->program()); })
      .def("report_weights", report_weights)
      .def("parts", parts_of)
      .def("latest_ranks", latest_ranks)
      .def("select_ranks", select_ranks)
      .def_prop_ro("is_fixed", [](Self self) { return self.session().is_fixed(); })
      .def_prop_ro("inputs", [](Self self) { return to_python(self.session().inputs()); })
      .def_prop_ro("outputs", [](Self self) { return to_python(self.session().outputs()); })
      .def_prop_ro("exports", exports_of)
      .def_prop_ro("metadata", [](Self self) { return to_dict(self.session().metadata()); })
      .def_prop_ro("about", [](Self self) { return to_dict(self.session().about()); });
}

}  // namespace pliant::python
