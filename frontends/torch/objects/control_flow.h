#pragma once

#include "frontends/torch/objects/context.h"

// Branches and loops over code that changes the heap. What it changes becomes the values on their edges.
namespace pliant::torch_import {

// Python's `raise`. In an arm of a branch it becomes a check that the arm is not taken.
class Raised : public Error {
 public:
  explicit Raised(const Text& message);

  const Text& message() const { return *message_; }

 private:
  std::shared_ptr<const Text> message_;
};

using Block = std::function<Object()>;

Object branch(Context& context, const Dim& condition, const Block& if_true, const Block& if_false);

// Runs `work`, and if that throws Undecided, runs it again for each outcome. So it must throw before it changes a cell.
Object deciding(Context& context, const Block& work);

struct Loop {
  std::optional<Dim> trips;
  std::function<Dim()> condition;  // Asked before each trip. May be null.
  std::function<void(const Dim& counter)> body;
};
// A few trips that are known are unrolled. So are more, if the body cannot be compiled for just any trip.
void run_loop(Context& context, const Loop& loop);

}  // namespace pliant::torch_import
