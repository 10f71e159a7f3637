#include "vm/real_time/rehearsal.h"

#include <algorithm>

#include "vm/real_time/obstacles.h"

namespace pliant {
namespace {

// The need counts as steady once it has not grown for as long as it grew, and for so many calls more. A counter in the
// state may let some frames pass before anything happens.
constexpr int64_t kQuietCalls = 16, kQuietFramesWithCounter = 4096, kMostQuietCalls = 512;
constexpr int64_t kLongestGrowth = 256;      // In quiet spells.
constexpr int64_t kLongestWarmUp = 1 << 22;  // In frames. No window of a stateful model is longer.
// The time for trying every length grows with its square, so longer chunks are sampled.
constexpr int64_t kLongestTriedInTurn = 512;

// An axis of an input that may be the time axis.
struct FreeAxis {
  const Extent* extent;
  int64_t longest;
};

class Rehearsal {
 public:
  Rehearsal(const Stream& stream, std::span<const Datum> longest, Stage& stage, const MemoryStock& stock)
      : ports_(stream.inputs()), longest_(longest), stage_(stage), stock_(stock) {
    int64_t frames = 1;
    for (size_t i = 0; i < longest.size(); ++i) {
      const auto* tensor = std::get_if<Tensor>(&longest[i]);
      for (size_t axis = 0; tensor && axis < tensor->rank(); ++axis) {
        const Extent* extent = extent_of(i, axis);
        if (!extent || extent->is_fixed()) continue;
        free_axes_.push_back({extent, tensor->shape()[axis]});
        frames = std::max(frames, tensor->shape()[axis]);
      }
    }
    if (stream.executable()->program().functions[0].timing &&
        std::ranges::count(free_axes_, 0, &FreeAxis::longest) == 0)
      most_warm_up_calls_ = kLongestWarmUp / frames;
    for (const StatePair& pair : stream.pairs())
      if (!is_float(stream.executable()->inputs()[pair.input].dtype))
        quiet_calls_ = std::clamp(kQuietFramesWithCounter / frames, kQuietCalls, kMostQuietCalls);
  }

  // Gives the stream as it is after a long signal.
  Stream start_from(const Stream& start) {
    Stream stream = start.fork();
    run_beside_a_fork(stream);
    warm_up(stream);
    run_until_steady(stream);
    // Kernels choose other methods for few rows, and strides leave other frames over.
    for (const FreeAxis& axis : free_axes_) {
      Stream varied = stream.fork();
      for (int64_t length = 1; length < axis.longest; length += length / 4 + 1) {
        const std::vector<Datum> inputs = shortened(*axis.extent, length);
        Stream first = start.fork();
        if_possible([&] { stage_.run(first, inputs); });
        if_possible([&] { stage_.run(varied, inputs); });
        if_possible([&] { stage_.run(varied, longest_); });
        if_possible([&] { stage_.flush(first); });
        if_possible([&] { stage_.flush(varied); });
      }
    }
    run_beside_a_fork(stream);
    if_possible([&] { stage_.flush(stream); });
    return stream;
  }

  // A model may branch on the length.
  void try_each_length(const Stream& start) {
    for (const FreeAxis& axis : free_axes_) {
      Stream stream = start.fork();
      for (int64_t length = 0; length < std::min(axis.longest, kLongestTriedInTurn + 1); ++length)
        if_possible([&] { stage_.run(stream, shortened(*axis.extent, length)); });
    }
  }

  // Not every model takes every length.
  template <typename Call>
  static void if_possible(const Call& call) {
    try {
      call();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::input && error.code() != ErrorCode::run) throw;
    }
  }

 private:
  const Extent* extent_of(size_t input, size_t axis) const {
    const auto& shape = ports_[input].shape;
    return shape && axis < shape->size() ? &(*shape)[axis] : nullptr;
  }

  // The inputs with `length` on that axis, and on those of the same name.
  std::vector<Datum> shortened(const Extent& extent, int64_t length) const {
    std::vector<Datum> inputs(longest_.begin(), longest_.end());
    for (size_t i = 0; i < inputs.size(); ++i) {
      auto* tensor = std::get_if<Tensor>(&inputs[i]);
      if (!tensor) continue;
      std::vector<int64_t> shape(tensor->shape().begin(), tensor->shape().end());
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        const Extent* own = extent_of(i, axis);
        if (own == &extent || (own && !own->name.empty() && own->name == extent.name))
          shape[axis] = std::min(shape[axis], length);
      }
      *tensor = tensor->reshaped(shape);
    }
    return inputs;
  }

  // The second to run may not append to the buffers, and so replaces them all at once.
  void run_beside_a_fork(Stream& stream) {
    Stream other = stream.fork();
    stage_.run(other, longest_);
    stage_.run(stream, longest_);
  }

  // The layers behind a long window do nothing until it has filled.
  void warm_up(Stream& stream) {
    for (int64_t call = 0; call < most_warm_up_calls_; ++call)
      if (stage_.run(stream, longest_)) return;
  }

  void run_until_steady(Stream& stream) {
    int64_t last_growth = 0, most_requested = 0, most_held = 0;
    const Stream start = stream.fork();
    for (int64_t call = 0; call < 2 * last_growth + quiet_calls_; ++call) {
      stage_.release_memory();
      const int64_t before = stock_.requested_bytes();
      stage_.run(stream, longest_);
      const int64_t requested = stock_.requested_bytes() - before, held = stream.held_bytes();
      if (requested <= most_requested && held <= most_held) continue;
      if (call > kLongestGrowth * quiet_calls_) refuse_growth(start, stream, call);
      most_requested = std::max(most_requested, requested);
      most_held = std::max(most_held, held);
      last_growth = call;
    }
  }

  [[noreturn]] static void refuse_growth(const Stream& start, const Stream& end, int64_t calls) {
    const std::vector<Datum> first = start.state(), last = end.state();
    for (size_t i = 0; i < last.size(); ++i)
      if (const std::string before = describe(first[i]), after = describe(last[i]); before != after)
        throw obstacle(fmt::format("state {:?} has grown from {} to {} in {} calls, and is still growing",
                                   end.executable()->inputs()[end.pairs()[i].input].name, before, after, calls));
    throw obstacle(fmt::format(
        "after {} calls, each still needs more memory than the last, so a size follows a count in the state", calls));
  }

  const std::vector<Port>& ports_;
  std::span<const Datum> longest_;
  Stage& stage_;
  const MemoryStock& stock_;
  std::vector<FreeAxis> free_axes_;
  int64_t quiet_calls_ = kQuietCalls, most_warm_up_calls_ = 0;
};

}  // namespace

void rehearse(const Stream& stream, std::span<const Datum> longest, Stage& stage, const MemoryStock& stock) {
  Rehearsal rehearsal(stream, longest, stage, stock);
  rehearsal.try_each_length(rehearsal.start_from(stream));
  Stream fresh = stream.fork();
  fresh.reset();
  Rehearsal::if_possible([&] { rehearsal.start_from(fresh); });
}

}  // namespace pliant
