#pragma once

#include <span>
#include <vector>

#include "vm/core/error.h"
#include "vm/program/program.h"

namespace pliant {

// Makes up the state that a stream's first call lacks. Each size of such zeros is, by the first rule that applies:
//   1. fixed, or named as a size of another argument;
//   2. 0, if a cache grows along it, or the output's size is a formula that shows it to grow;
//   3. taken for the batch, the first size of the first input, if no size of this state is by name or taken so yet;
//   4. 0, unless the output has the same name for it, which is an error.
// Only the run can show whether rule 3 was right, so it is confirmed afterwards.
class StreamZeros {
 public:
  // Fills in the `arguments` that are state, None, and have no other way to start.
  StreamZeros(const Function& model, std::span<const StatePair> pairs, std::span<Datum> arguments);

  // Throws `error` with a note on the guesses, if they may be its cause.
  void explain(const Error& error) const;
  // Throws an input error if a size that was taken for the batch has changed in `results`.
  void confirm(std::span<const Datum> results) const;

 private:
  struct Guess {
    StatePair pair;
    size_t axis;
    int64_t size;
  };

  Tensor make(const StatePair& pair, std::span<const Datum> arguments, int64_t batch);
  std::string advice(const Guess& guess) const;

  const Function& model_;
  std::vector<Guess> guesses_;
};

}  // namespace pliant
