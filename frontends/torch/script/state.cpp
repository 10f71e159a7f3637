#include "frontends/torch/script/state.h"

#include "frontends/torch/aten/table.h"
#include "frontends/torch/objects/lists.h"
#include "frontends/torch/objects/ports.h"

namespace pliant::torch_import {
namespace {

using PickledKind = Pickled::Kind;

constexpr int kMaxDepth = 200;

class StateLoader {
 public:
  StateLoader(Context& context, Archive& archive, const Code& code, const std::string& folder)
      : context_(context), archive_(archive), code_(code), folder_(folder) {}

  Object load(const Pickled& pickled, int depth) {
    if (depth > kMaxDepth)
      throw Error(ErrorCode::limit, "the saved objects form a cycle, or are nested past the limit of {}", kMaxDepth);
    if (const auto found = loaded_.find(&pickled); found != loaded_.end()) return found->second;
    return loaded_[&pickled] = convert(pickled, depth + 1);
  }

 private:
  Object convert(const Pickled& pickled, int depth) {
    switch (pickled.kind) {
      case PickledKind::none: return None{};
      case PickledKind::boolean: return Boolean{pickled.integer};
      case PickledKind::integer: return Integer{pickled.integer};
      case PickledKind::real: return Real::of(pickled.real);
      case PickledKind::text: return Text{pickled.text};
      case PickledKind::tuple: return Tuple(items(pickled, depth));
      case PickledKind::list: return make_list(context_, items(pickled, depth));
      case PickledKind::dict: return DictRef{context_.heap.add(Tuple(items(pickled, depth), DictRef::kType))};
      case PickledKind::instance: return instance(pickled, depth);
      // The other calls make a device, an enum or a typed list from their first argument.
      case PickledKind::call:
        if (pickled.text == "builtins.complex") return call_operator(context_, "Complex", {items(pickled, depth)});
        return pickled.text.starts_with("torch._utils._rebuild_tensor") ? tensor(pickled, depth)
                                                                        : load(pickled[0], depth);
      default: throw Error(ErrorCode::file, "expected a value in the pickle, found a class or a storage");
    }
  }

  Objects items(const Pickled& pickled, int depth) {
    Objects all;
    for (const Pickled* item : pickled.items) all.push_back(load(*item, depth));
    return all;
  }

  Object instance(const Pickled& pickled, int depth) {
    const ClassDefinition* definition = code_.find_class(pickled.text);
    if (!definition || definition->methods.contains("__setstate__"))
      return Unusable{fmt::format(
          "{} restores itself with code of its own, as quantized layers do, which is not supported", pickled.text)};
    Instance result{pickled.text, std::make_shared<std::map<std::string, Address, std::less<>>>()};
    const Pickled& state = pickled[0].as(PickledKind::dict);
    for (size_t i = 0; i < state.items.size(); i += 2)
      (*result.attributes)[state[i].as(PickledKind::text).text] = context_.heap.add(load(state[i + 1], depth));
    for (const std::string& name : definition->stateful_fields)
      if (result.attributes->contains(name)) context_.heap.mark_as_state(result.attributes->at(name));
    return result;
  }

  // Its arguments are (("storage", type, key, device, size), offset, sizes, strides, gradients, hooks, flags).
  Object tensor(const Pickled& call, int depth) {
    const Pickled& storage = call[0].as(PickledKind::persistent)[0];
    const std::string& type = storage[1].as(PickledKind::global).text;
    const std::optional<ScalarType> dtype = type_of_storage(type.substr(type.rfind('.') + 1));
    if (!dtype) return Unusable{fmt::format("tensors in a {} are not supported", type)};
    const StoredTensor stored{archive_.storage(folder_ + storage[2].as(PickledKind::text).text), *dtype,
                              call[2].integers(), call[3].integers(), call[1].as(PickledKind::integer).integer};
    Object result = weight_tensor(context_, stored);
    // The views that `conj` makes are saved with the elements that they view.
    constexpr size_t kFlags = 6;
    const Object flags = call.items.size() > kFlags ? load(call[kFlags], depth) : None{};
    for (const char* name : {"conj", "neg"})
      if (flags.is<DictRef>() && call_operator(context_, "__contains__", {{flags, Text{name}}}).integer() == 1)
        result = call_operator(context_, name, {{result}});
    return result;
  }

  Context& context_;
  Archive& archive_;
  const Code& code_;
  const std::string& folder_;
  std::unordered_map<const Pickled*, Object> loaded_;
};

}  // namespace

Object load_state(Context& context, Archive& archive, const Code& code, const Pickled& root,
                  const std::string& folder) {
  return StateLoader(context, archive, code, folder).load(root, 0);
}

}  // namespace pliant::torch_import
