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

// For arms whose results can be chosen only once both are built: gives that of arm 0 or 1, from within it.
using LateResult = std::function<Object(int arm)>;

// `late_result` is called only if neither arm fails, and then replaces what they gave.
Object branch(Context& context, const Dim& condition, const Block& if_true, const Block& if_false,
              const LateResult& late_result = nullptr);

// Runs `work`, and if that throws Undecided, runs it again for each outcome. So it must throw before it changes a cell.
Object deciding(Context& context, const Block& work);

struct Loop {
  std::optional<Dim> trips;
  std::function<Dim()> condition;  // Asked before each trip. May be null.
  std::function<void(const Dim& counter)> body;
  std::vector<Address> changed;  // Cells that are known to change, which saves building the body to find that out.
};
// The trips from `first` on, as a loop. The body is built again until the forms of what it changes settle.
void build_loop(Context& context, const Loop& loop, int64_t first = 0);
// A few trips that are known are unrolled. So are more, if the body cannot be compiled for just any trip.
void run_loop(Context& context, const Loop& loop);

}  // namespace pliant::torch_import
