#include "embed/python/runtime/stream_runner.h"

#include <nanobind/stl/optional.h>

#include "embed/python/runtime/arrays.h"
#include "embed/python/runtime/bound_session.h"
#include "embed/python/runtime/gil.h"
#include "embed/python/runtime/many_runs.h"
#include "embed/python/runtime/options.h"
#include "embed/python/runtime/ports.h"
#include "serialize/stream_state.h"
#include "vm/run/occupancy.h"

namespace pliant::python {
namespace {

using namespace nb::literals;

// A stream that runs in its model's contexts.
class StreamRunner {
 public:
  StreamRunner(std::shared_ptr<Runner> runner, Stream stream)
      : runner_(std::move(runner)), stream_(std::move(stream)), reader_(stream_.inputs()) {}

  nb::object run(nb::handle inputs, nb::handle timeout, nb::handle cancel) {
    const auto turn = occupancy_.enter();
    const RunOptions options = run_options(timeout, cancel);
    return run_to_list(*runner_, &stream_, reader_.read(inputs).values(), options);
  }

  static nb::list step(const nb::list& streams, const nb::tuple& chunks, nb::handle timeout, nb::handle cancel) {
    return run_many(chunks.size(), run_options(timeout, cancel), [&](size_t i, OneOfMany& run) {
      auto& self = nb::cast<StreamRunner&>(streams[i]);
      run.turn = self.occupancy_.enter();
      run.runner = self.runner_;
      run.inputs.emplace(self.reader_.read(chunks[i]));
      run.item.stream = &self.stream_;
    });
  }

  nb::object flush(nb::handle timeout, nb::handle cancel) {
    const auto turn = occupancy_.enter();
    const RunOptions options = run_options(timeout, cancel);
    std::vector<Datum> outputs;
    {
      const WithoutGil unlocked;
      outputs = runner_->flush(stream_, options);
    }
    return from_data(outputs, stream_.outputs());
  }

  void start_from(const nb::str& input, nb::handle value) {
    const auto turn = occupancy_.enter();
    const std::string name = from_str(input);
    const std::vector<Port>& ports = stream_.executable()->inputs();
    std::vector<nb::object> borrowed;
    stream_.start_from(name, to_datum(value, ports[find_input(ports, name)], borrowed, "state"));
  }

  void reset() {
    occupancy_.check_free();
    stream_.reset();
  }

  StreamRunner* fork() const { return new StreamRunner(runner_, snapshot()); }

  nb::bytes save() const {
    const std::string bytes = save_state(snapshot());
    return nb::bytes(bytes.data(), bytes.size());
  }

  void restore(const nb::bytes& bytes) {
    occupancy_.check_free();
    restore_state(stream_, {bytes.c_str(), bytes.size()});
  }

  nb::dict state() const {
    const Stream stream = snapshot();
    const std::vector<Datum> parts = stream.state();
    nb::dict values;
    for (size_t i = 0; const StatePair& pair : stream.pairs())
      values[to_str(stream.executable()->inputs()[pair.input].name)] =
          from_datum(copy_of(parts[i++]), stream.executable()->inputs()[pair.input]);
    return values;
  }

  int64_t delay() const { return stream_.delay(); }
  nb::tuple inputs() const { return to_python(stream_.inputs()); }
  nb::tuple outputs() const { return to_python(stream_.outputs()); }

 private:
  Stream snapshot() const {
    occupancy_.check_free();
    return stream_.fork();
  }

  std::shared_ptr<Runner> runner_;
  Stream stream_;
  InputReader reader_;
  Occupancy occupancy_{"stream"};  // Entered with the GIL, by the calls that may give it up.
};

void construct(StreamRunner* self, const BoundSession& model, const nb::list& pairs) {
  std::vector<StateNames> names;
  for (const nb::handle pair : pairs) names.push_back({from_str(pair[0]), from_str(pair[1])});
  const std::shared_ptr<Runner> runner = model.session().latest();
  new (self) StreamRunner(runner, Stream(runner->executable(), names));
}

}  // namespace

void define_stream_runner(nb::module_& module) {
  nb::class_<StreamRunner>(module, "StreamRunner")
      .def("__init__", construct)
      .def("run", &StreamRunner::run, "inputs"_a.none(), nb::kw_only(), "timeout"_a = nb::none(),
           "cancel"_a = nb::none(), "See pliant.Stream.run.")
      .def_static("step", &StreamRunner::step, "streams"_a, "chunks"_a, "timeout"_a.none(), "cancel"_a.none())
      .def("flush", &StreamRunner::flush, nb::kw_only(), "timeout"_a = nb::none(), "cancel"_a = nb::none())
      .def("start_from", &StreamRunner::start_from, "name"_a, "value"_a.none())
      .def("reset", &StreamRunner::reset)
      .def("fork", &StreamRunner::fork)
      .def("save", &StreamRunner::save)
      .def("restore", &StreamRunner::restore)
      .def_prop_ro("state", &StreamRunner::state)
      .def_prop_ro("delay", &StreamRunner::delay)
      .def_prop_ro("inputs", &StreamRunner::inputs)
      .def_prop_ro("outputs", &StreamRunner::outputs);
}

}  // namespace pliant::python
