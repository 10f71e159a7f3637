#pragma once

#include <memory>

#include "embed/python/runtime/input_reader.h"
#include "embed/python/runtime/options.h"
#include "vm/stream/stream.h"

namespace pliant::python {

// Runs one executable for any number of Python threads. The GIL guards its members, and is released while it runs.
class Runner {
 public:
  Runner(std::shared_ptr<const Executable> executable, ModelOptions options, nb::dict functions);
  Runner(const Runner&) = delete;
  ~Runner();

  const std::shared_ptr<const Executable>& executable() const { return executable_; }
  const ModelOptions& options() const { return options_; }
  const nb::dict& functions() const { return functions_; }

  nb::object run(nb::handle inputs, const RunOptions& options) { return run(reader_, nullptr, inputs, options); }
  // Through `stream` unless that is null. `reader` is for its inputs.
  nb::object run(const InputReader& reader, Stream* stream, nb::handle inputs, const RunOptions& options);

  // Frees the contexts that no run is using.
  void release_memory();

 private:
  struct Call;
  struct Recycle {
    Runner* runner;
    void operator()(Call* call) const noexcept;
  };

  std::unique_ptr<Call, Recycle> begin_call();

  std::shared_ptr<const Executable> executable_;
  ModelOptions options_;
  nb::dict functions_;
  InputReader reader_;
  std::unique_ptr<Call> idle_;  // A stack: one for each thread that has been running at once.
};

}  // namespace pliant::python
