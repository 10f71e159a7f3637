#include "embed/c/run.h"

#include "embed/c/boundary.h"
#include "vm/stream/stream.h"

namespace pliant::c {

Ports::Ports(const pliant_context& context, const Stream* stream, const void* given_inputs, size_t input_count,
             const void* given_outputs, size_t output_count)
    : inputs(stream ? stream->inputs() : context.executable->inputs()),
      outputs(stream ? stream->outputs() : context.executable->outputs()) {
  const char* runner = stream ? "stream" : "model";
  if (input_count > 0) required(given_inputs, "inputs");
  if (output_count > 0) required(given_outputs, "outputs");
  if (input_count > inputs.size())
    throw Error(ErrorCode::input, "the {} has {} inputs, but was given {}", runner, inputs.size(), input_count);
  if (output_count != outputs.size())
    throw Error(ErrorCode::usage, "the {} has {} outputs, but `output_count` is {}", runner, outputs.size(),
                output_count);
}

std::vector<Datum> Run::execute() const {
  Workspace& used = workspace();
  return stream_ ? stream_->run(used.context, used.inputs, context_.limits)
                 : used.context.run(used.inputs, context_.limits);
}

std::vector<Datum> Run::flush() const { return stream_->flush(workspace().context, context_.limits); }

}  // namespace pliant::c
