#include "embed/c/run.h"

#include "embed/c/boundary.h"
#include "vm/stream/stream.h"

namespace pliant::c {

Run::Run(pliant_context& context, Stream* stream, const void* inputs, size_t input_count, const void* outputs,
         size_t output_count)
    : context_(context),
      stream_(stream),
      inputs_(stream ? stream->inputs() : context.executable->inputs()),
      outputs_(stream ? stream->outputs() : context.executable->outputs()) {
  const char* runner = stream ? "stream" : "model";
  if (input_count > 0) required(inputs, "inputs");
  if (output_count > 0) required(outputs, "outputs");
  if (input_count > inputs_.size())
    throw Error(ErrorCode::input, "the {} has {} inputs, but was given {}", runner, inputs_.size(), input_count);
  if (output_count != outputs_.size())
    throw Error(ErrorCode::usage, "the {} has {} outputs, but `output_count` is {}", runner, outputs_.size(),
                output_count);
  turn_ = context.enter();
}

std::vector<Datum> Run::execute() const {
  Workspace& used = workspace();
  return stream_ ? stream_->run(used.context, used.inputs, context_.limits)
                 : used.context.run(used.inputs, context_.limits);
}

std::vector<Datum> Run::flush() const { return stream_->flush(workspace().context, context_.limits); }

}  // namespace pliant::c
