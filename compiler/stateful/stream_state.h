#pragma once

#include "compiler/builder/builder.h"
#include "vm/program/program.h"

namespace pliant::stateful {

// The state pairs that a model gets in order to stream. Their inputs are left out at the start of a signal.
class StreamState {
 public:
  // For people.
  struct Part {
    std::string type;
    std::string meaning;
  };

  explicit StreamState(Module& module) : module_(module) {}

  // `first` in a signal's first call, and that same value in all later ones.
  Value hold(Builder& b, Value first, std::string meaning);
  // Makes the loop start from the carried values with which it ended in the call before.
  void resume(Builder& b, Node& loop);
  // A value of this shape that starts filled with `first`. `advance` gives what the next call gets.
  void carry(Builder& b, const Dims& shape, const Expr& first, std::string meaning,
             const std::function<Value(Value before)>& advance);
  // A count that starts at 0. It is read from its input, so that it shares no memory with what the frames decide.
  void count_frames(Builder& b, const std::function<Dim(Value before)>& advance);
  // `chunk`, after the `count` frames that came before it along `axis`. Zeros come before the first.
  Value with_history(Builder& b, Value chunk, int64_t axis, int64_t count);
  // `chunk`, after all the frames before it. There are `count`, of which the first call makes up `zeros`.
  Value with_whole_past(Builder& b, Value chunk, int64_t axis, const Dim& count, int64_t zeros);

  std::vector<StatePair> pairs;
  std::vector<Part> parts;
  std::vector<std::pair<uint32_t, int32_t>> whole_pasts;  // The inputs that grow with the signal, and their time axes.

 private:
  struct Buffer {
    Value tensor;
    Dim filled, is_lent;
  };

  Value add_pair(const Type& type, Part part);
  Value given_or(Builder& b, Value first, std::string meaning);
  void pass_on(Value next);
  std::string last_name() const;
  void require_sizes(Builder& b, Value state, const Dims& shape, int64_t free_axis = -1) const;
  Buffer take_buffer(Builder& b, Value chunk, int64_t axis, int64_t zeros, Part part);
  Value append(Builder& b, const Buffer& buffer, Value chunk, int64_t axis, const Dim& capacity);

  Module& module_;
};

}  // namespace pliant::stateful
