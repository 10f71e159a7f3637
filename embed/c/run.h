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

// Those of `stream`, or if that is null, of the context's model.
struct Ports {
  // Throws unless the arguments are as many.
  template <typename Element>
  Ports(const pliant_context& context, const Stream* stream, const RunArguments<Element>& given)
      : Ports(context, stream, static_cast<const void*>(given.inputs), given.input_count,
              static_cast<const void*>(given.outputs), given.output_count) {}

  const std::vector<Port>& inputs;
  const std::vector<Port>& outputs;

 private:
  Ports(const pliant_context& context, const Stream* stream, const void* given_inputs, size_t input_count,
        const void* given_outputs, size_t output_count);
};

// One run of a context's model, through `stream` unless that is null. It occupies the context for as long as it lives.
class Run {
 public:
  template <typename Element>
  Run(pliant_context& context, Stream* stream, const RunArguments<Element>& given)
      : context_(context), stream_(stream), ports_(context, stream, given), turn_(context.enter()) {}
  ~Run() {
    Workspace& used = workspace();
    used.inputs.clear();
    used.buffers.clear();
    used.next_outputs.clear();
  }

  const std::vector<Port>& inputs() const { return ports_.inputs; }
  const std::vector<Port>& outputs() const { return ports_.outputs; }
  Workspace& workspace() const { return *context_.workspace; }

  // Runs the model on the workspace's inputs.
  std::vector<Datum> execute() const;
  // Ends the stream's input instead.
  std::vector<Datum> flush() const;

 private:
  pliant_context& context_;
  Stream* stream_;
  Ports ports_;
  Occupancy::Turn turn_;
};

// pliant_run_into, pliant_stream_flush and pliant_run_values.
void run_tensors(pliant_context& context, Stream* stream, const RunArguments<DLTensor>& given, const DLTensor* buffers);
void flush_tensors(pliant_context& context, Stream& stream, const RunArguments<DLTensor>& given,
                   const DLTensor* buffers);
void run_values(pliant_context& context, Stream* stream, const RunArguments<pliant_value*>& given);

void read_values(const RunArguments<pliant_value*>& given, std::span<const Port> ports, std::vector<Datum>& inputs);
// Sets all of `outputs`, or none.
void give_values(std::span<const Datum> results, pliant_value** outputs);

// None for a tensor of all zeros. Errors name the port.
Datum read_input(const DLTensor& tensor, std::string_view name);

}  // namespace c
}  // namespace pliant
