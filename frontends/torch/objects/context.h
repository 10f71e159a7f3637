#pragma once

#include "compiler/builder/builder.h"
#include "frontends/torch/objects/heap.h"

namespace pliant::torch_import {

// Thrown by what needs to know a condition now. It is then done again in both arms of a branch: see `deciding`.
struct Undecided {
  Dim condition;
};

// The state of one import, and the tensors in it.
class Context {
 public:
  explicit Context(Builder& builder) : b(builder) {}

  Builder& b;
  Heap heap;
  int64_t unroll_allowance = 64;  // How many more times over the loops around here may be unrolled.
  std::optional<DType> autocast;  // The low precision of the torch.autocast region around here.
  bool ints_wrap = true;          // As TorchScript's do when they are multiplied. Python's must fail instead.

  // The source of the nodes that follow, and the place that an error is reported at.
  void move_to(const std::string& place);
  void move_to(SourceId source);
  SourceId place() const { return place_; }
  // Throws a limit error once compiling has taken too many steps, as recursion and nested loops can.
  void count_step();
  // For `pliant explain`. `first_inner` is what note_count() was before the operator was built.
  void note(const std::string& name, const Object& result, const Objects& operands, size_t first_inner);
  size_t note_count() const;

  // These throw Undecided if need be.
  bool decide(const Dim& condition) const;
  const Object& resolved(const Object& object) const;  // Never a Maybe.

  TensorRef tensor(Value elements, Layout layout = Layout::dense());
  // A tensor of its own that, in PyTorch, may or may not be `original`.
  TensorRef perhaps_copy(const TensorRef& original, Value elements, Layout layout = {});
  // `view` itself where `shares` holds, and elsewhere a copy of it. `layout` is that of the result in both cases.
  TensorRef copy_unless(const Dim& shares, const TensorRef& view, Layout layout);
  TensorRef view(TensorRef base, ViewStep step);
  Layout layout(const TensorRef& tensor) const;
  Dims shape(const TensorRef& tensor);
  // These three refuse a complex tensor. Its `as_real` has the elements.
  Value read(const TensorRef& tensor);  // Has a known rank.
  Value read_any_rank(const TensorRef& tensor);
  // `elements` have the tensor's type and shape.
  void write(const TensorRef& tensor, Value elements);

  // A Python number from a tensor's only element.
  Object item(Value tensor);
  Real real(const Expr& value);  // Known, if it can be.
  // As Python's bool(): of a number or a tensor.
  Dim truth(const Object& object);

 private:
  Value apply(Value elements, std::span<const ViewStep> steps);
  Value with_assigned(Value storage, const TensorRef& view, Value elements);
  void note_write(Address storage, const Dim& condition);
  Value stored(const TensorRef& tensor) const;
  Value ranked_storage(const TensorRef& tensor);

  std::unordered_map<std::string, SourceId> sources_;
  std::unordered_map<Address, Layout> layouts_;  // Of the storages that are not dense.
  SourceId place_ = 0;
  int64_t steps_ = 0;
};

}  // namespace pliant::torch_import
