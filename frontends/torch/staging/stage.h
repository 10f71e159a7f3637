#pragma once

#include "frontends/torch/aten/schema.h"
#include "frontends/torch/files/stored_tensor.h"
#include "frontends/torch/objects/control_flow.h"
#include "frontends/torch/objects/input_writes.h"
#include "serialize/digest.h"

// What pliant.from_torch builds with while it runs a program's Python code: see embed/python/pliant/torch/staging/.
namespace pliant::torch_import {

// One function that is being built. Objects of one stage mean nothing in another.
class Stage {
 public:
  Stage(Builder& builder, IrFunction& function, Digest& weights);

  Context context;

  Object call(const std::string& name, const Arguments& arguments, std::string_view user_line);
  // Fails the run unless `condition`. Only ints fill the message's holes.
  void require(const Object& condition, const Text& message, const std::string& place);

  // A tensor that is usable from here on, also outside the branch or the loop at hand.
  Object weight(const StoredTensor& stored);
  // The first of those, by its number, that has been written to.
  std::optional<size_t> written_weight() const;
  // The elements, if they are known now.
  std::optional<Tensor> known(const TensorRef& tensor);
  std::optional<int64_t> known_rank(const TensorRef& tensor) const;

  struct Trip {
    Object carried;
    Object goes_on;
  };
  // Makes up to `trips` trips, unless `enters` is false. If `body` throws, nothing has been built or changed.
  Object loop(const Dim& trips, const Object& enters, const Object& initial,
              const std::function<Trip(const Object& counter, const Object& carried)>& body);

  // These are for the model's own function. A write to one of the first `callers` inputs must show in the result.
  Objects add_inputs(std::vector<Port> ports, size_t callers);
  void set_input_default(size_t input, const Object& value);
  void add_result(const Object& result);
  void add_state(const std::string& name, const Object& value);

  IrFunction& function() const { return function_; }
  Digest& weights() const { return weights_; }

 private:
  IrFunction& function_;
  Builder outermost_;
  Digest& weights_;
  std::vector<Address> write_flags_;  // For each weight.
  InputWrites input_writes_;
};

// Gives `module` its model, which `build` fills in. Returns the digest of the weights.
uint64_t stage_model(Module& module, const std::function<void(Stage&)>& build);

}  // namespace pliant::torch_import
