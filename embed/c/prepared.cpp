#include "embed/c/prepared.h"

#include <algorithm>

#include "embed/c/run.h"
#include "ops/real_time.h"
#include "vm/real_time/rehearsal.h"

namespace pliant::c {
namespace {

// Goes the way of a caller who gives strided inputs and no buffers, which takes the most memory.
class TensorStage final : public Stage {
 public:
  TensorStage(pliant_context& context, size_t output_count) : context_(context), outputs_(output_count) {}

  bool run(Stream& stream, std::span<const Datum> inputs) override {
    std::vector<Tensor> copies(inputs.size());
    std::vector<DLTensor> views(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (std::holds_alternative<None>(inputs[i])) continue;
      copies[i] = std::get<Tensor>(inputs[i]).clone();
      views[i] = dense_view(copies[i], copies[i].data());
    }
    Stream next = stream.fork();
    run_tensors(context_, &next, {views.data(), views.size(), outputs_.data(), outputs_.size()}, nullptr);
    stream = std::move(next);
    return std::ranges::none_of(outputs_, [](const DLTensor& output) {
      return std::ranges::count(std::span(output.shape, output.ndim), 0) > 0;
    });
  }
  void flush(const Stream& stream) override {
    Stream next = stream.fork();
    flush_tensors(context_, next, {nullptr, 0, outputs_.data(), outputs_.size()}, nullptr);
  }
  void release_memory() override { context_.workspace->context.release_memory(); }

 private:
  pliant_context& context_;
  std::vector<DLTensor> outputs_;
};

}  // namespace

Prepared::Prepared(const Stream& stream, std::span<const DLTensor> longest)
    : context{stream.executable(), {}, new_workspace(stream.executable(), {})} {
  check_for_obstacles(stream, kernel_habits(*stream.executable()));
  if (longest.size() > stream.inputs().size())
    throw Error(ErrorCode::input, "the stream has {} inputs, but was given {}", stream.inputs().size(), longest.size());
  std::vector<Datum> inputs(longest.size());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = read_input(longest[i], stream.inputs()[i].name);
  assemble_all_routines(*stream.executable());
  context.workspace->buffers.reserve(stream.outputs().size());

  TensorStage stage(context, stream.outputs().size());
  {
    const ThreadBinding entered = state.enter();
    rehearse(stream, inputs, stage, state.stock);
    stage.release_memory();
    context.workspace->outputs.clear();
  }
  state.stock.settle();
}

}  // namespace pliant::c
