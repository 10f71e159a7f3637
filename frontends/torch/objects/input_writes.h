#pragma once

#include "frontends/torch/objects/context.h"

namespace pliant::torch_import {

// A compiled model only reads its caller's tensors, so a write to one is lost unless the model returns that tensor.
class InputWrites {
 public:
  explicit InputWrites(Context& context) : context_(context) {}

  // Call this for each argument before any of the model's code is built.
  void watch(const std::string& name, const Object& argument);
  // Refuses the model, or the runs, in which an argument is written to and is not among `results`.
  void refuse_lost(const Object& results) const;

 private:
  struct Watched {
    std::string name;
    Address storage = 0;
    Address is_written = 0;
  };

  Context& context_;
  std::vector<Watched> watched_;
};

// What the error says of such an input.
std::string describe_lost_write(std::string_view input);

}  // namespace pliant::torch_import
