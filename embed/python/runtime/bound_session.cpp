#include "embed/python/runtime/bound_session.h"

#include "embed/python/runtime/arrays.h"
#include "embed/python/runtime/gil.h"
#include "embed/python/runtime/lazy_compiler.h"
#include "embed/python/runtime/many_runs.h"
#include "vm/program/disassembler.h"

namespace pliant::python {

BoundSession::BoundSession(std::unique_ptr<Session> session)
    : session_(std::move(session)),
      only_runner_(session_->is_fixed() ? session_->latest() : nullptr),
      reader_(session_->inputs()) {}

nb::object BoundSession::run(nb::handle inputs, const RunOptions& options) {
  if (only_runner_) return run_to_list(*only_runner_, nullptr, reader_.read(inputs).values(), options);
  if (session_->has_exact_inputs()) {
    const InputReader::Inputs given = reader_.read(inputs);
    return run_to_list(*select(given.values()), nullptr, given.values(), options);
  }
  const std::shared_ptr<Runner> runner = runner_for(inputs);
  return run_to_list(*runner, nullptr, InputReader(runner->executable()->inputs()).read(inputs).values(), options);
}

nb::list BoundSession::run_many(const nb::tuple& feeds, const RunOptions& options) {
  return python::run_many(feeds.size(), options, [&](size_t i, OneOfMany& run) {
    if (session_->has_exact_inputs()) {
      run.inputs.emplace(reader_.read(feeds[i]));
      run.runner = only_runner_ ? only_runner_ : select(run.inputs->values());
    } else {
      run.runner = runner_for(feeds[i]);
      run.inputs.emplace(run.reader.emplace(run.runner->executable()->inputs()).read(feeds[i]));
    }
  });
}

nb::tuple BoundSession::run_profiled(nb::handle inputs, RunOptions options, size_t max_calls) {
  const InputReader::Inputs given = reader_.read(inputs);
  const std::shared_ptr<Runner> runner = select(given.values());
  Profile profile;
  options.profile = &profile;
  const nb::object outputs = run_to_list(*runner, nullptr, given.values(), options);

  const Program& program = runner->executable()->program();
  const auto nanoseconds = [](auto time) { return std::chrono::round<std::chrono::nanoseconds>(time).count(); };
  nb::list calls;
  for (const Profile::Call& call : std::span(profile.calls).first(std::min(max_calls, profile.calls.size()))) {
    nb::list sources;
    for (const uint32_t source : program.sites[call.site].sources) sources.append(to_str(program.sources[source]));
    calls.append(nb::make_tuple(to_str(kernel_label(program.kernels[call.kernel], call.kernel)), sources,
                                nanoseconds(call.start.time_since_epoch()), nanoseconds(call.time)));
  }
  return nb::make_tuple(outputs, calls);
}

std::shared_ptr<Runner> BoundSession::runner_for(nb::handle inputs) {
  return select(reader_.read_unranked(inputs, session_->takes_types()).values());
}

std::shared_ptr<Runner> BoundSession::select(std::span<const Datum> values) {
  std::shared_ptr<Runner> runner = session_->find(values);
  if (runner) return runner;
  const nb::object compile = nb::cpp_function([&] { runner = session_->select(values); }, nb::call_guard<WithoutGil>());
  call_compiling("before_any_fork", nb::make_tuple(compile));
  return runner;
}

nb::object run_to_list(Runner& runner, Stream* stream, std::span<const Datum> values, const RunOptions& options) {
  std::vector<Datum> outputs;
  {
    const WithoutGil unlocked;
    outputs = runner.run(values, options, stream);
  }
  return from_data(outputs, stream ? stream->outputs() : runner.executable()->outputs());
}

}  // namespace pliant::python
