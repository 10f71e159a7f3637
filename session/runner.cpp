#include "session/runner.h"

#include "vm/core/error.h"

namespace pliant {

std::unique_ptr<Context> Runner::take_context() {
  if (const auto idle = idle_.lock(); !idle->empty()) {
    std::unique_ptr<Context> context = std::move(idle->back().context);
    idle->pop_back();
    return context;
  }
  return std::make_unique<Context>(executable_, options_);
}

template <typename Work>
std::vector<Datum> Runner::in_context(const Work& work) {
  std::unique_ptr<Context> context = take_context();
  try {
    std::vector<Datum> outputs = work(*context);
    give_back(std::move(context));
    return outputs;
  } catch (const Error& error) {
    // After any other failure the context goes, with whatever memory that run had reached.
    if (error.code() == ErrorCode::input) give_back(std::move(context));
    throw;
  }
}

std::vector<Datum> Runner::run(std::span<const Datum> inputs, const RunOptions& options, Stream* stream) {
  return in_context(
      [&](Context& context) { return stream ? stream->run(context, inputs, options) : context.run(inputs, options); });
}

std::vector<Datum> Runner::finish(Stream& stream, std::span<const Datum> inputs, const RunOptions& options) {
  return in_context([&](Context& context) { return stream.finish(context, inputs, options); });
}

std::vector<Datum> Runner::flush(Stream& stream, const RunOptions& options) {
  return in_context([&](Context& context) { return stream.flush(context, options); });
}

void Runner::free_contexts() { idle_.lock()->clear(); }

bool Runner::free_idle_contexts(Clock::duration patience) {
  const Clock::time_point now = Clock::now();
  const auto idle = idle_.lock();
  for (Idle& each : *idle) each.since = each.since.value_or(now);
  return std::erase_if(*idle, [&](const Idle& each) { return now - *each.since >= patience; }) > 0;
}

}  // namespace pliant
