#pragma once

#include "embed/c/context.h"

namespace pliant {

class Stream;

namespace c {

// What the C program passes to a run, as DLTensors or as values.
template <typename Element>
struct RunArguments {
  const Element* inputs;
  size_t input_count;
  Element* outputs;
  size_t output_count;
};

// One run of a context's model, through `stream` unless that is null. It occupies the context for as long as it lives.
class Run {
 public:
  // Throws unless the arguments are as many as the ports.
  template <typename Element>
  Run(pliant_context& context, Stream* stream, const RunArguments<Element>& given)
      : Run(context, stream, static_cast<const void*>(given.inputs), given.input_count,
            static_cast<const void*>(given.outputs), given.output_count) {}
  ~Run() {
    Workspace& used = workspace();
    used.inputs.clear();
    used.buffers.clear();
    used.next_outputs.clear();
  }

  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }
  Workspace& workspace() const { return *context_.workspace; }

  // Runs the model on the workspace's inputs.
  std::vector<Datum> execute() const;
  // Ends the stream's input instead.
  std::vector<Datum> flush() const;

 private:
  Run(pliant_context& context, Stream* stream, const void* inputs, size_t input_count, const void* outputs,
      size_t output_count);

  pliant_context& context_;
  Stream* stream_;
  const std::vector<Port>& inputs_;
  const std::vector<Port>& outputs_;
  Occupancy::Turn turn_;
};

// pliant_run_into, pliant_stream_flush and pliant_run_values.
void run_tensors(pliant_context& context, Stream* stream, const RunArguments<DLTensor>& given, const DLTensor* buffers);
void flush_tensors(pliant_context& context, Stream& stream, const RunArguments<DLTensor>& given,
                   const DLTensor* buffers);
void run_values(pliant_context& context, Stream* stream, const RunArguments<pliant_value*>& given);

// None for a tensor of all zeros. Errors name the port.
Datum read_input(const DLTensor& tensor, std::string_view name);

}  // namespace c
}  // namespace pliant
