#pragma once

#include "server/models/port_form.h"
#include "server/models/usage.h"
#include "session/interface/compile_options.h"
#include "session/runner.h"

namespace pliant::server {

namespace wire {
class ModelConfig;
}
struct ModelFiles;

// One version of a model, with its configuration. Threads share it.
class ServedModel {
 public:
  struct Output {
    size_t position;  // Among the run's outputs, once their maps are taken apart.
    std::optional<PortForm> reshape;
    bool has_batch_axis = false;
    std::vector<std::string> labels;
  };

  // Throws if the protocol cannot carry a port, or the configuration does not suit the model.
  ServedModel(std::string name, int64_t version, std::shared_ptr<const Executable> executable, ContextOptions options,
              const ModelFiles& files);
  ~ServedModel();

  const std::string& name() const { return name_; }
  int64_t version() const { return version_; }
  // With all that the file leaves out filled in from the model.
  const wire::ModelConfig& config() const { return *config_; }

  // What a request gives and gets, which has each map as two tensors.
  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }
  // A request's tensor as the model takes it. Throws an input error if the configuration does not allow it.
  Tensor take_input(size_t position, const Tensor& tensor) const;
  const Output& output(size_t position) const { return output_details_[position]; }
  bool has_batch_axis() const { return max_batch_size_ > 0; }

  // What a run takes and gives, which leaves out the state.
  const std::vector<Port>& own_inputs() const { return blank_ ? blank_->inputs() : runner_.executable()->inputs(); }
  const std::vector<Port>& own_outputs() const { return blank_ ? blank_->outputs() : runner_.executable()->outputs(); }
  // A stream that has not run, if the model has state.
  const std::optional<Stream>& blank_stream() const { return blank_; }
  // After which its sequences expire, if the configuration says so.
  std::optional<double> idle_seconds() const;
  // For the scheduler, given a request's priority.
  uint64_t priority_for(uint64_t requested) const;

  Runner& runner() { return runner_; }
  Usage& usage() { return usage_; }

 private:
  void configure_inputs();
  void configure_outputs(const ModelFiles& files);
  void configure_state();

  std::string name_;
  int64_t version_;
  std::unique_ptr<wire::ModelConfig> config_;
  int64_t max_batch_size_;
  Runner runner_;
  std::optional<Stream> blank_;
  std::vector<Port> inputs_, outputs_;
  std::vector<std::optional<PortForm>> input_forms_;
  std::vector<Output> output_details_;
  Usage usage_;
};

// The shapes that a configuration gives the model's inputs, for a model that declares no rank.
InputShapes configured_shapes(const wire::ModelConfig& config);

}  // namespace pliant::server
