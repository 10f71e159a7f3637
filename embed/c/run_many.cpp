#include "embed/c/boundary.h"
#include "embed/c/run.h"
#include "embed/c/stream.h"
#include "embed/c/value.h"
#include "session/batch.h"

using namespace pliant;
using namespace pliant::c;

namespace {

// One item's run. Its stream keeps the new state only once the outputs have been given.
struct ItemRun {
  void prepare(const pliant_context& context, const pliant_item& given) {
    if (given.stream) {
      turn = given.stream->occupancy.enter();
      if (given.stream->prepared)
        throw Error(ErrorCode::usage, "a prepared stream runs in memory of its own, and so not beside others");
      expect_same_model(context, *given.stream);
      item.stream = &next.emplace(given.stream->stream.fork());
    }
    const RunArguments<pliant_value*> arguments{given.inputs, given.input_count, given.outputs, given.output_count};
    const Ports ports(context, item.stream, arguments);
    read_values(arguments, ports.inputs, inputs);
    item.inputs = inputs;
    item.options = context.limits;
  }

  void finish(const pliant_item& given) {
    give_values(item.take_outputs(), given.outputs);
    if (next) given.stream->stream = std::move(*next);
  }

  Occupancy::Turn turn;
  std::optional<Stream> next;
  std::vector<Datum> inputs;
  Batch::Item item;
};

}  // namespace

pliant_status pliant_run_many(pliant_context* context, pliant_item* items, size_t count) {
  size_t ended = 0;
  const pliant_status status = guarded([&] {
    if (count > 0) required(items, "items");
    const auto turn = required(context, "context")->enter();
    Workspace& workspace = *context->workspace;
    workspace.messages.assign(count, {});
    const auto attempt = [&](size_t i, const auto& step) {
      items[i].status = guarded(step);
      if (items[i].status != PLIANT_OK) workspace.messages[i] = pliant_last_error();
      items[i].message = workspace.messages[i].c_str();
      return items[i].status == PLIANT_OK;
    };

    std::vector<ItemRun> runs(count);
    std::vector<Batch::Item*> ready;
    for (size_t i = 0; i < count; ++i)
      if (attempt(i, [&] { runs[i].prepare(*context, items[i]); })) ready.push_back(&runs[i].item);
    Batch::run(workspace.for_many, ready);
    for (; ended < count; ++ended)
      if (items[ended].status == PLIANT_OK) attempt(ended, [&] { runs[ended].finish(items[ended]); });

    for (size_t i = 0; i < count; ++i)
      if (items[i].status != PLIANT_OK)
        throw StatusError(items[i].status, fmt::format("item {}: {}", i, items[i].message));
  });
  for (; items && ended < count; ++ended) {
    items[ended].status = status;
    items[ended].message = "the call failed as a whole";
  }
  return status;
}
