#include "frontends/torch/staging/stage.h"

#include "frontends/parameters.h"
#include "frontends/torch/aten/table.h"
#include "frontends/torch/objects/ports.h"

namespace pliant::torch_import {

Stage::Stage(Builder& builder, IrFunction& function, Digest& weights)
    : context(builder),
      function_(function),
      outermost_(builder.module(), *function.body),
      weights_(weights),
      input_writes_(context) {
  context.ints_wrap = false;
}

Object Stage::call(const std::string& name, const Arguments& arguments, std::string_view user_line) {
  return call_operator_at(context, name, arguments, user_line);
}

void Stage::require(const Object& condition, const Text& message, const std::string& place) {
  context.move_to(place);
  context.b.require(context.truth(condition), message.text, message.values);
}

Object Stage::weight(const StoredTensor& stored) {
  weights_.add(*stored.storage);
  // A loop or a branch joins its region only once it is whole, so this comes before any that is being built.
  TensorRef tensor = weight_tensor(context, stored, &outermost_);
  write_flags_.push_back(context.heap.watch(tensor.storage));
  return tensor;
}

std::optional<size_t> Stage::written_weight() const {
  const auto is_written = [&](Address flag) { return !identical(context.heap[flag], Boolean{0}); };
  const auto found = std::ranges::find_if(write_flags_, is_written);
  return found == write_flags_.end() ? std::nullopt : std::optional<size_t>(found - write_flags_.begin());
}

std::optional<Tensor> Stage::known(const TensorRef& tensor) {
  if (!known_rank(tensor) || tensor.is_complex) return std::nullopt;
  return context.b.constant_value(context.read(tensor));
}

std::optional<int64_t> Stage::known_rank(const TensorRef& tensor) const {
  const int64_t hidden = tensor.is_complex ? 1 : 0;
  if (tensor.steps) return std::ssize(tensor.steps->back().shape) - hidden;
  const Storage* storage = context.heap[tensor.storage].get_if<Storage>();
  if (!storage || !storage->elements.type().is_ranked()) return std::nullopt;
  return storage->elements.rank() - hidden;
}

Object Stage::loop(const Dim& trips, const Object& enters, const Object& initial,
                   const std::function<Trip(const Object&, const Object&)>& body) {
  Heap& heap = context.heap;
  const Address carried = heap.add(None{});
  heap.put(carried, initial);  // `add` would count the lists in it as items of a container.
  Object goes_on = enters;
  const auto run_body = [&](const Dim& counter) {
    const Trip trip = body(Integer{counter}, Object(heap[carried]));
    heap.put(carried, trip.carried);
    goes_on = trip.goes_on;
  };
  const Heap::Mark mark = heap.mark();
  try {
    build_loop(context, {trips, [&] { return context.truth(goes_on); }, run_body, {carried}});
  } catch (...) {
    heap.undo(mark);
    throw;
  }
  return heap[carried];
}

Objects Stage::add_inputs(std::vector<Port> ports, size_t callers) {
  add_parameters(context.b.module(), function_, ports, {});
  Objects inputs;
  for (size_t i = 0; i < ports.size(); ++i) {
    const Value parameter = function_.body->parameters[i];
    inputs.push_back(ports[i].is_sequence ? list_of_tensors(context, parameter)
                                          : input_tensor(context, ports[i].name, parameter));
    if (i < callers) input_writes_.watch(ports[i].name, inputs.back());
  }
  return inputs;
}

void Stage::set_input_default(size_t input, const Object& value) {
  const TensorRef* tensor = value.get_if<TensorRef>();
  if (!tensor) return set_default(context, function_, input, value);
  const std::optional<Tensor> elements = known(tensor->as_real());
  ensure(elements.has_value(), "a default is a weight");
  if (elements) function_.defaults[input] = *elements;
}

void Stage::add_result(const Object& result) {
  add_outputs(context, function_, "output", result);
  input_writes_.refuse_lost(result);
}

void Stage::add_state(const std::string& name, const Object& value) { add_outputs(context, function_, name, value); }

uint64_t stage_model(Module& module, const std::function<void(Stage&)>& build) {
  IrFunction& function = module.functions.emplace_back(IrFunction{.name = "main", .body = module.new_region()});
  Builder builder(module, *function.body);
  Digest weights;
  Stage stage(builder, function, weights);
  build(stage);
  return weights.value();
}

}  // namespace pliant::torch_import
