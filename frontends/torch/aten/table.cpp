#include "frontends/torch/aten/table.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "frontends/torch/aten/autocast.h"
#include "frontends/torch/aten/complex.h"
#include "frontends/torch/aten/promotion.h"
#include "frontends/torch/import.h"
#include "frontends/torch/objects/control_flow.h"

namespace pliant::torch_import {
namespace {

std::vector<Operator>& listed() {
  static std::vector<Operator> operators;
  return operators;
}

struct Overload {
  Schema schema;
  Translation translate;
  Precision precision;
};
using Table = std::map<std::string_view, std::vector<Overload>, std::less<>>;

const Table& table() {
  static const Table kTable = [] {
    Table built;
    for (const Operator& entry : listed())
      for (const auto& [names, translate] : entry.variants)
        for (const std::string_view name : Schema::names_in(names))
          built[name].push_back({Schema(entry.parameters), translate, entry.precision});
    return built;
  }();
  return kTable;
}

// "add" for "add_", and "__and__" for "__iand__".
std::string out_of_place(std::string_view name) {
  if (name.starts_with("__i") && name.ends_with("__")) return "__" + std::string(name.substr(3));
  return std::string(name.ends_with('_') ? name.substr(0, name.size() - 1) : "");
}

Object translated(Call& call, Translation translate) {
  const Result result = translate(call);
  Objects tensors;
  for (const Value tensor : result.tensors) tensors.push_back(tensor ? call.result(tensor) : Object());
  if (tensors.empty()) return result.object;
  return tensors.size() == 1 ? tensors[0] : Tuple(std::move(tensors));
}

std::optional<Object> try_overloads(Context& context, std::string_view name, const Arguments& arguments) {
  const auto found = table().find(name);
  if (found == table().end()) return std::nullopt;
  for (const Overload& overload : found->second) {
    std::optional<Objects> values = overload.schema.bind(context, arguments);
    if (!values) continue;
    Call call(context, found->first, overload.schema, *std::move(values), overload.precision);
    if (!involves_complex(call)) return translated(call, overload.translate);
    return translate_complex(call, [&](Objects others) {
      Call real(context, found->first, overload.schema, std::move(others), overload.precision);
      return translated(real, overload.translate);
    });
  }
  return std::nullopt;
}

Object store(Context& context, const TensorRef& target, const TensorRef& result) {
  if (result.storage == target.storage) {
    if (!identical(target, result)) context.heap.replace(target, result);
    return result;
  }
  if (result.is_complex && !target.is_complex)
    throw Error(ErrorCode::model, "a complex result cannot be stored in a tensor of {}", target.dtype);
  if (target.is_complex) {
    const Planes planes = read_planes(context, result);
    require_shape(context.b, planes.re, context.shape(target), "the result of an in-place operator");
    store(context, target.as_real(), context.tensor(pairs_of(context.b, planes)));
    return target;
  }
  if (!can_hold(target.dtype, result.dtype))
    throw Error(ErrorCode::model, "a result of {} cannot be stored in a tensor of {}", result.dtype, target.dtype);
  const Value elements = context.read(result);
  const Dims shape = context.shape(target);
  require_shape(context.b, elements, shape, "the result of an in-place operator");
  const bool is_ready = elements.shape() == shape && elements.dtype() == target.dtype;
  context.write(target, is_ready ? elements : context.b.map(shape, [&](const Dims& i) {
    return cast(elements[i], target.dtype);
  }));
  return target;
}

[[noreturn]] void refuse_arguments(std::string_view name, const Arguments& arguments) {
  std::vector<std::string> found;
  for (const Object& value : arguments.positional) found.emplace_back(type_name(value));
  for (const auto& [keyword, value] : arguments.keywords)
    found.push_back(fmt::format("{}={}", keyword, type_name(value)));
  // These come up on paths that no run takes, such as the one where an Optional that has been tested is None.
  const bool may_be_dead = std::ranges::any_of(arguments.positional, &Object::is<None, Undefined>);
  throw Error(may_be_dead ? ErrorCode::model : ErrorCode::unsupported, "no supported form of {} takes ({})", name,
              fmt::join(found, ", "));
}

}  // namespace

Operator::Operator(std::string_view schema, Translation translate, Precision working)
    : Operator(schema.substr(schema.find('(')), {{schema.substr(0, schema.find('(')), translate}}, working) {}

Operator::Operator(std::string_view shared_parameters, std::initializer_list<Variant> all, Precision working)
    : parameters(shared_parameters), variants(all), precision(working) {}

OperatorFamily::OperatorFamily(std::initializer_list<Operator> operators) {
  listed().insert(listed().end(), operators);
}

bool has_operator(std::string_view name) { return table().contains(name) || table().contains(out_of_place(name)); }

Object call_operator(Context& context, std::string_view name, const Arguments& arguments) {
  context.count_step();
  return deciding(context, [&]() -> Object {
    if (std::optional<Object> result = context.autocast
                                           ? try_overloads(context, name, autocast_arguments(context, name, arguments))
                                           : try_overloads(context, name, arguments))
      return *std::move(result);
    const TensorRef* target =
        arguments.positional.empty() ? nullptr : context.resolved(arguments.positional[0]).get_if<TensorRef>();
    const std::optional<Object> result = target ? try_overloads(context, out_of_place(name), arguments) : std::nullopt;
    if (!result) refuse_arguments(name, arguments);
    return store(context, *target, result->as<TensorRef>("a tensor"));
  });
}

Object call_operator_at(Context& context, const std::string& name, const Arguments& arguments,
                        std::string_view user_line) {
  context.move_to(describe_place(name, user_line));
  const size_t first_note = context.note_count();
  const Object result = call_operator(context, name, arguments);
  context.note(name, result, arguments.positional, first_note);
  return result;
}

void MissingOperators::refuse_if_any(Context& context) const {
  if (lines_.empty()) return;
  std::vector<std::string> places;
  places.reserve(lines_.size());
  for (const auto& [name, line] : lines_) places.push_back(describe_place(name, line));
  context.move_to(SourceId{0});
  throw Error(ErrorCode::unsupported, "these operators are not supported: {}", fmt::join(places, ", "));
}

std::string describe_place(std::string_view what, std::string_view user_line) {
  return user_line.empty() ? std::string(what) : fmt::format("{} at {}", what, user_line);
}

}  // namespace pliant::torch_import

std::vector<std::string_view> pliant::torch_operators() {
  std::vector<std::string_view> names;
  for (const auto& [name, overloads] : torch_import::table()) names.push_back(name);
  return names;
}
