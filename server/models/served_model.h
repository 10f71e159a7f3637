#pragma once

#include "session/runner.h"

namespace pliant::server {

// One version of a model. Threads share it.
class ServedModel {
 public:
  // Throws an unsupported error if the protocol cannot carry a port.
  ServedModel(std::shared_ptr<const Executable> executable, ContextOptions options);

  // What a request gives and gets, which has each map as two tensors.
  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }
  // What a run takes and gives, which leaves out the state.
  const std::vector<Port>& own_inputs() const { return blank_ ? blank_->inputs() : runner_.executable()->inputs(); }
  const std::vector<Port>& own_outputs() const { return blank_ ? blank_->outputs() : runner_.executable()->outputs(); }
  // A stream that has not run, if the model has state.
  const std::optional<Stream>& blank_stream() const { return blank_; }
  Runner& runner() { return runner_; }

 private:
  Runner runner_;
  std::optional<Stream> blank_;
  std::vector<Port> inputs_, outputs_;
};

}  // namespace pliant::server
