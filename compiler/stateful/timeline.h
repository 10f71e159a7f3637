#pragma once

#include <unordered_map>

#include "compiler/ir/ir.h"

namespace pliant::stateful {

// How sizes and indices depend on the length of the whole signal, which is taken to be at least 1, and long enough for
// the model's checks.
class Timeline {
 public:
  // Holds while `position` is below `limit`, which depends on the length alone, and grows with it.
  struct Bound {
    Dim position, limit;
  };
  // What `simplified` took for granted, and a signal has to meet when it ends.
  struct Assumption {
    Dim condition;
    Dims sizes;
  };

  // A check of the model that rules out the shortest signals. `simplified` would take it to hold.
  struct LengthCheck {
    Dims condition_and_values;
    std::string message;
    SourceId source;
  };

  Timeline(Module& module, const Atom* length);

  const Dim& input_size() const { return input_size_; }
  const Dim& length() const { return nonempty_; }
  const Dim& frame() const { return frame_; }  // Stands for the number of any one frame.
  const std::vector<Assumption>& assumptions() const { return assumptions_; }
  const std::vector<LengthCheck>& length_checks() const { return length_checks_; }

  // `dim` in terms of length(), without what only too short a signal needs, or one that is broadcast along time.
  Dim simplified(const Dim& dim);
  Dim in_model_terms(const Dim& simple) const;  // The way back.
  bool varies(const Dim& dim) { return simplified(dim).mentions(nonempty_.as_atom()); }
  bool grows(const Dim& simple) const;
  bool is_bounded(const Dim& simple) const;  // However long the signal gets.
  std::vector<size_t> varying_axes(Value value);

  // `dim`, from the body of a node with this many frames, without its special cases for tensors of one frame or none.
  Dim without_short_cases(const Dim& dim, const Dim& frames);

  // What `simple` becomes once the end of the signal is far enough away, which the `bounds` then say. The length stays
  // in it if no distance is enough.
  Dim open_ended(const Dim& simple, std::vector<Bound>& bounds) const;

 private:
  int64_t find_least_length();
  Dim simplified(const Atom& atom);
  Dim simplified(AtomKind kind, const Dims& operands);
  Dim open_ended(AtomKind kind, const Dims& operands, std::vector<Bound>& bounds) const;
  bool stays_from_zero_up(const Dim& simple) const;
  void assume(const Dim& condition, Dims sizes);

  Module& module_;
  std::vector<LengthCheck> length_checks_;
  Dim input_size_, nonempty_, frame_;
  std::unordered_map<const Atom*, Dim> simplified_, original_indices_;
  std::vector<Assumption> assumptions_;
};

}  // namespace pliant::stateful
