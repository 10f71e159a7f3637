#pragma once

#include <set>

#include "frontends/torch/objects/form.h"
#include "frontends/torch/staging/stage.h"

namespace pliant::torch_import {

// A recursive Python function, as a function of the IR. Its signature grows with each call and each result that it
// meets, so it is defined again until that has settled. Its arguments and its result are tuples of numbers, tensors
// and lists. An argument that it changes in place is returned too, and its caller copies that back.
class Procedure {
 public:
  explicit Procedure(std::string name) : name_(std::move(name)) {}

  // Gives the results, or nothing if they are unknown so far.
  using Body = std::function<std::optional<Object>(Stage& inner, const Object& arguments)>;
  // Whether the signature has stayed as it was. If not, or if `body` throws, nothing has been built.
  bool define(Stage& caller, const Object& arguments, const Body& body);
  // Gives nothing if the signature is not known yet, or is too narrow. That happens only while it is being defined.
  std::optional<Object> call(Stage& caller, const Object& arguments);
  // The body has met a value of the caller's, which the next definition takes as an argument. This one is discarded.
  Object stand_in(Stage& inner, Stage& caller, const Object& value);

 private:
  // The arguments or the results.
  struct Side {
    // The leaves of `object`, or nothing if it had to be widened for them.
    std::optional<Values> fit(Context& context, const Object& object);
    std::vector<Port> ports(std::string_view prefix) const;

    std::optional<Form> form;
    std::vector<Type> types;
  };

  std::optional<Values> finish(Context& context, const Object& arguments, const Objects& first_contents,
                               const Object& results);
  void copy_back(Context& context, const Objects& arguments, const Objects& changed) const;

  std::string name_;
  Side arguments_, results_;
  std::set<size_t> changed_;          // The positions of the arguments that it writes to.
  std::map<size_t, Object> spoiled_;  // Those of the lists that it may change under another name, with the reason.
  // The positions of each result and of an argument that it may be. Without an argument, it may be a weight.
  std::set<std::pair<size_t, std::optional<size_t>>> shared_;
  const IrFunction* function_ = nullptr;
  bool is_settled_ = false;
};

}  // namespace pliant::torch_import
