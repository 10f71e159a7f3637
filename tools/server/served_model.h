#pragma once

#include <mutex>

#include "tools/server/clock.h"
#include "vm/stream/stream.h"

namespace pliant::tools::server {

// One version of a model, with the contexts that its requests take turns at. Threads share it.
class ServedModel {
 public:
  // Throws an unsupported error if the protocol cannot carry a port.
  ServedModel(std::shared_ptr<const Executable> executable, ContextOptions options);

  // What a request gives and gets, which leaves out the state.
  const std::vector<Port>& inputs() const { return blank_ ? blank_->inputs() : executable_->inputs(); }
  const std::vector<Port>& outputs() const { return blank_ ? blank_->outputs() : executable_->outputs(); }
  // A stream that has not run, if the model has state.
  const std::optional<Stream>& blank_stream() const { return blank_; }

  // `stream` is there if, and only if, the model has state.
  std::vector<Datum> run(std::optional<Stream>& stream, std::span<const Datum> inputs, const RunOptions& options);

  // Frees the contexts that were last used before `time`, and gives whether there were any.
  bool free_contexts(Clock::time_point time);

 private:
  struct Idle {
    std::unique_ptr<Context> context;
    Clock::time_point since;
  };

  std::unique_ptr<Context> take_context();

  std::shared_ptr<const Executable> executable_;
  ContextOptions options_;
  std::optional<Stream> blank_;
  std::mutex mutex_;
  std::vector<Idle> idle_;  // The last used is last.
};

}  // namespace pliant::tools::server
