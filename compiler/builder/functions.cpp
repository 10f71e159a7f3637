#include "compiler/builder/functions.h"

#include <algorithm>

namespace pliant {
namespace {

// What the sizes of a signature stand for in one call.
using Bindings = std::unordered_map<const Atom*, Dim>;

std::optional<Dim> bound_size(const Dim& size, const Bindings& bindings) {
  if (!std::ranges::all_of(size.leaves(), [&](const Atom* leaf) { return bindings.contains(leaf); }))
    return std::nullopt;
  return substitute(size, [&](const Atom& leaf) { return std::optional(bindings.at(&leaf)); });
}

// `value` with the sizes that `declared` asks for, after checks. Sizes that are still unbound take the value's.
Value conform(Builder& b, Value value, const Type& declared, Bindings& bindings, const std::string& what) {
  if (value.type().is_tensor() && declared.is_ranked_tensor() && !value.type().is_ranked())
    value = b.with_rank(value, std::ssize(declared.shape));
  const Type& type = value.type();
  const auto refuse = [&] { throw Error(ErrorCode::model, "{}: expected {}, found {}", what, declared, type); };
  if (type.kind != declared.kind || type.dtype != declared.dtype || type.is_optional > declared.is_optional ||
      (type.ranks & ~declared.ranks) != 0)
    refuse();
  if (!declared.is_ranked_tensor()) {
    const auto fits = [](const Dim& size, const Dim& wanted) { return wanted == kVaries || size == wanted; };
    if (type.ranks != 0 && declared.is_ranked() && !std::ranges::equal(type.shape, declared.shape, fits)) refuse();
    return value;
  }

  Dims shape = type.shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Dim& size = declared.shape[axis];
    if (const Atom* atom = size.as_atom(); atom && atom->kind == AtomKind::symbol)
      bindings.try_emplace(atom, shape[axis]);
    const Dim wanted = bound_size(size, bindings).value_or(shape[axis]);
    b.require(equal(wanted, shape[axis]), fmt::format("{}: expected size {{}} on axis {}, found {{}}", what, axis),
              {wanted, shape[axis]});
    shape[axis] = wanted;
  }
  return b.map(shape, [&](const Dims& index) { return value[index]; });
}

IrFunction signature_of(Module& module, std::string name, std::span<const Port> inputs, std::span<const Port> outputs) {
  IrFunction function{.name = std::move(name), .body = module.new_region()};
  SignatureTypes types(module.dims);
  for (const Port& input : inputs) {
    function.input_names.push_back(input.name);
    module.add_parameter(*function.body, types.input(input));
  }
  Region& results = *module.new_region();
  for (const Port& output : outputs) {
    function.output_names.push_back(output.name);
    function.body->yields.push_back(module.add_parameter(results, types.output(output)));
  }
  return function;
}

}  // namespace

IrFunction& declare_function(Module& module, std::string name, std::span<const Port> inputs,
                             std::span<const Port> outputs) {
  if (std::ranges::count(module.functions, name, &IrFunction::name) != 0)
    throw Error(ErrorCode::model, "there are two functions named {:?}", name);
  return module.functions.emplace_back(signature_of(module, std::move(name), inputs, outputs));
}

IrFunction& declare_import(Module& module, std::string_view name, std::span<const Port> inputs,
                           std::span<const Port> outputs) {
  // One name may be imported with several signatures.
  const std::string own_name = fmt::format("{}#{}", name, module.imports.size());
  IrFunction& import = module.imports.emplace_back(signature_of(module, own_name, inputs, outputs));
  import.link_name = name;
  return import;
}

void define_function(Module& module, IrFunction& function, const FunctionBody& body) {
  Region& region = *function.body;
  Builder b(module, region);
  b.set_source(module.add_source(fmt::format("function {:?}", function.name)));
  try {
    Values results = body(b, region.parameters);
    if (results.size() != region.yields.size())
      throw Error(ErrorCode::model, "expected {} result(s), found {}", region.yields.size(), results.size());
    Bindings bindings;
    for (const Value input : region.parameters)
      for (const Dim& size : input.type().shape)
        for (const Atom* leaf : size.leaves()) bindings.emplace(leaf, leaf->self);
    for (size_t i = 0; i < results.size(); ++i)
      results[i] = conform(b, results[i], region.yields[i].type(), bindings,
                           fmt::format("output {:?}", function.output_names[i]));
    region.yields = std::move(results);
  } catch (const Error& error) {
    throw error.within(fmt::format("function {:?}", function.name));
  }
}

Values Builder::call(const IrFunction& callee, Values arguments) {
  const Region& body = *callee.body;
  const std::string& name = callee.link_name.empty() ? callee.name : callee.link_name;
  if (arguments.size() != body.parameters.size())
    throw Error(ErrorCode::model, "{} takes {} input(s), but is given {}", name, body.parameters.size(),
                arguments.size());
  Bindings bindings;
  for (size_t i = 0; i < arguments.size(); ++i)
    arguments[i] = conform(*this, arguments[i], body.parameters[i].type(), bindings,
                           fmt::format("input {:?} of {}", callee.input_names[i], name));

  Node& node = append({.op = Op::call, .operands = std::move(arguments), .text = callee.name});
  for (const Value yield : body.yields) {
    Type type = yield.type();
    for (Dim& size : type.shape) size = bound_size(size, bindings).value_or(kVaries);
    module_.add_result(node, module_.instantiate(std::move(type)));
  }
  return node.results;
}

}  // namespace pliant
