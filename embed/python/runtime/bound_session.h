#pragma once

#include "embed/python/runtime/input_reader.h"
#include "session/session.h"

namespace pliant::python {

// A session for any number of Python threads. The GIL guards its members, and is released while it runs or compiles.
class BoundSession {
 public:
  explicit BoundSession(std::unique_ptr<Session> session);

  Session& session() const { return *session_; }
  nb::object run(nb::handle inputs, const RunOptions& options);
  nb::list run_many(const nb::tuple& feeds, const RunOptions& options);
  // Gives the outputs and the first kernel calls. Only for a session that has exact inputs.
  nb::tuple run_profiled(nb::handle inputs, RunOptions options, size_t max_calls);
  // The compilation that takes `inputs`, which are still to be read by its own ports.
  std::shared_ptr<Runner> runner_for(nb::handle inputs);

 private:
  std::shared_ptr<Runner> select(std::span<const Datum> values);

  std::unique_ptr<Session> session_;
  std::shared_ptr<Runner> only_runner_;  // Null unless the session is fixed.
  InputReader reader_;
};

// Runs without the GIL, through `stream` unless that is null, and gives a list of the outputs.
nb::object run_to_list(Runner& runner, Stream* stream, std::span<const Datum> values, const RunOptions& options);

}  // namespace pliant::python
