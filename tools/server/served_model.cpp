#include "tools/server/served_model.h"

#include "tools/server/datatypes.h"
#include "vm/core/error.h"

namespace pliant::tools::server {
namespace {

void expect_carried(std::span<const Port> ports, std::string_view kind) {
  for (const Port& port : ports)
    if (port.is_sequence || datatype_of(port.dtype).empty())
      throw Error(ErrorCode::unsupported, "{} {:?} is {}, which the protocol cannot carry", kind, port.name,
                  describe_type(port));
}

}  // namespace

ServedModel::ServedModel(std::shared_ptr<const Executable> executable, ContextOptions options)
    : executable_(std::move(executable)), options_(std::move(options)) {
  if (!executable_->program().functions[0].states.empty()) blank_.emplace(executable_);
  expect_carried(inputs(), "input");
  expect_carried(outputs(), "output");
}

std::unique_ptr<Context> ServedModel::take_context() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) return std::make_unique<Context>(executable_, options_);
  std::unique_ptr<Context> context = std::move(idle_.back().context);
  idle_.pop_back();
  return context;
}

std::vector<Datum> ServedModel::run(std::optional<Stream>& stream, std::span<const Datum> inputs,
                                    const RunOptions& options) {
  // After a failure the context is dropped, with whatever memory that run had reached.
  std::unique_ptr<Context> context = take_context();
  std::vector<Datum> outputs = stream ? stream->run(*context, inputs, options) : context->run(inputs, options);
  const std::scoped_lock lock(mutex_);
  idle_.push_back({std::move(context), Clock::now()});
  return outputs;
}

bool ServedModel::free_contexts(Clock::time_point time) {
  const std::scoped_lock lock(mutex_);
  return std::erase_if(idle_, [&](const Idle& idle) { return idle.since < time; }) > 0;
}

}  // namespace pliant::tools::server
