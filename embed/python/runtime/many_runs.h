#pragma once

#include <functional>

#include "embed/python/runtime/input_reader.h"
#include "session/batch.h"
#include "vm/run/occupancy.h"

namespace pliant::python {

// One of the runs of `Model.run_many` or `pliant.step`.
struct OneOfMany {
  Occupancy::Turn turn;  // Of its stream.
  std::shared_ptr<Runner> runner;
  std::optional<InputReader> reader;  // Only if it needs one of its own.
  std::optional<InputReader::Inputs> inputs;
  Batch::Item item;
};

// `prepare` gives each run its runner, its inputs and perhaps its stream. Gives a list of lists of outputs, or raises a
// BatchError if some have failed.
nb::list run_many(size_t count, const RunOptions& options, const std::function<void(size_t, OneOfMany&)>& prepare);

}  // namespace pliant::python
