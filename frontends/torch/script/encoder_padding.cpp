#include "frontends/torch/script/encoder_padding.h"

#include <algorithm>

#include "compiler/operators/basic.h"
#include "frontends/torch/objects/control_flow.h"

namespace pliant::torch_import {
namespace {

constexpr std::string_view kEncoderParameters[] = {"self", "src", "mask", "src_key_padding_mask", "is_causal"};
constexpr size_t kAttentionMask = 2, kPaddingMask = 3;

Object encoder_argument(Context& context, const Arguments& arguments, size_t position) {
  if (position < arguments.positional.size()) return context.resolved(arguments.positional[position]);
  for (const auto& [name, value] : arguments.keywords)
    if (name == kEncoderParameters[position]) return context.resolved(value);
  return None{};
}

Object attribute_or_none(Context& context, const Instance& self, std::string_view name) {
  const auto found = self.attributes->find(name);
  return found == self.attributes->end() ? Object() : context.heap[found->second];
}

// Whether no row has a position that counts after one that is padding.
Dim pads_only_ends(Builder& b, Value is_padding) {
  return b.element(b.map({}, [&](const Dims&) {
    return b.reduce(Operation::reduce_min, {is_padding.dim(0), max(is_padding.dim(1) - 1, 0)},
                    [&](const Dims& i) { return ~is_padding[i] | is_padding[{i[0], i[1] + 1}]; });
  }));
}

}  // namespace

bool has_fast_path(Context& context, const Instance& self, const FunctionDefinition& method) {
  return std::ranges::equal(method.parameters, kEncoderParameters, {}, &Parameter::name) &&
         identical(attribute_or_none(context, self, "use_nested_tensor"), Boolean{1});
}

Object with_fast_path_padding(Context& context, Interpreter& interpreter, const Arguments& arguments,
                              const Object& result) {
  return deciding(context, [&]() -> Object {
    const Object padding = encoder_argument(context, arguments, kPaddingMask);
    if (padding.is<None>() || !encoder_argument(context, arguments, kAttentionMask).is<None>()) return result;
    Builder& b = context.b;
    const Value y = context.read(result.as<TensorRef>("a tensor"));
    if (y.rank() != 3) return result;
    const Value is_padding = cast(b, context.read(padding.as<TensorRef>("a tensor")), DType::boolean);
    require_shape(b, is_padding, {y.dim(0), y.dim(1)}, "the padding mask");

    Object filler = context.tensor(fill(b, y.shape(), constant(y.dtype(), 0)));
    const Object norm = attribute_or_none(context, arguments.positional[0].as<Instance>("a module"), "norm");
    if (norm.is<Instance>()) filler = interpreter.call_method(*norm.get_if<Instance>(), "forward", {{filler}});
    const Value filled = broadcast_to(b, context.read(filler.as<TensorRef>("a tensor")), y.shape());
    const Expr is_fast = not_equal(Expr(pads_only_ends(b, is_padding)), 0);
    return context.tensor(
        b.map(y.shape(), [&](const Dims& i) { return select(is_fast & is_padding[{i[0], i[1]}], filled[i], y[i]); }));
  });
}

}  // namespace pliant::torch_import
