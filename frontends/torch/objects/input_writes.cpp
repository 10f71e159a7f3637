#include "frontends/torch/objects/input_writes.h"

#include <algorithm>

#include "frontends/torch/objects/form.h"

namespace pliant::torch_import {
namespace {

void visit_objects(const Form& form, const std::function<void(const Object&)>& visit) {
  if (form.fixed) visit(*form.fixed);
  for (const Form& part : form.parts) visit_objects(part, visit);
}

bool shows_all_of(Context& context, const TensorRef& tensor, Address storage) {
  if (tensor.storage != storage) return false;
  return !tensor.steps || (context.layout(tensor).is_packed() &&
                           product(context.shape(tensor)) == product(context.shape({storage, tensor.dtype})));
}

}  // namespace

void InputWrites::watch(const std::string& name, const Object& argument) {
  visit_objects(describe(context_, argument), [&](const Object& part) {
    if (const auto* list = part.get_if<ListRef>()) context_.heap.set_borrowed(list->contents, 1);
    if (const auto* tensor = part.get_if<TensorRef>())
      watched_.push_back({name, tensor->storage, context_.heap.watch(tensor->storage)});
  });
}

void InputWrites::refuse_lost(const Object& results) const {
  std::vector<TensorRef> returned;
  visit_objects(describe(context_, results), [&](const Object& part) {
    if (const auto* tensor = part.get_if<TensorRef>()) returned.push_back(tensor->as_real());
  });
  context_.move_to(SourceId{0});
  for (const Watched& input : watched_) {
    if (std::ranges::any_of(returned, [&](const TensorRef& x) { return shows_all_of(context_, x, input.storage); }))
      continue;
    const Object& is_written = context_.heap[input.is_written];
    if (is_written.is<Unusable>()) throw Error(ErrorCode::unsupported, "{}", describe_lost_write(input.name));
    context_.b.require(negate(is_written.integer()), "at these sizes, " + describe_lost_write(input.name));
  }
}

std::string describe_lost_write(std::string_view input) {
  return fmt::format(
      "the model writes to its input {:?}, and a compiled model only reads its inputs; return that tensor too, or "
      "clone() it before the write",
      input);
}

}  // namespace pliant::torch_import
