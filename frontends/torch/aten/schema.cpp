#include "frontends/torch/aten/schema.h"

#include <algorithm>
#include <ranges>

#include "frontends/torch/python/syntax.h"

namespace pliant::torch_import {
namespace {

constexpr std::string_view kRest = "...";
// These change no value, so an operator need not list them.
constexpr std::string_view kPlacements[] = {"device",       "layout",        "pin_memory",
                                            "non_blocking", "requires_grad", "generator"};
// Python takes these for any operator.
constexpr std::pair<std::string_view, std::string_view> kSynonyms[] = {
    {"self", "input"}, {"dim", "axis"}, {"keepdim", "keepdims"}};

std::vector<std::string_view> split(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> parts;
  for (const auto part : std::views::split(text, separator)) parts.emplace_back(part.begin(), part.end());
  return parts;
}

Object literal(const Expression& expression) {
  switch (expression.kind) {
    case Expression::Kind::integer: return Integer{expression.integer};
    case Expression::Kind::real: return Real::of(expression.real);
    case Expression::Kind::text: return Text{expression.text};
    case Expression::Kind::list: return Tuple();
    default: return expression.is_name("None") ? Object() : Boolean{expression.is_name("True")};
  }
}

bool accepts(std::string_view type, const Object& object) {
  if (type == "Tensor") return object.is<TensorRef>();
  if (type == "Operand") return object.is<TensorRef>() || object.is_number();
  const TensorRef* tensor = object.get_if<TensorRef>();
  if (type == "Scalar") return object.is_number() || (tensor && tensor->is_complex && tensor->is_number);
  if (type == "int") return object.is<Integer>();
  if (type == "float") return object.is<Real, Integer>();
  if (type == "bool") return object.is<Boolean>();
  if (type == "str") return object.is<Text>();
  if (type == "dict") return object.is<DictRef>();
  ensure(type == "list" || type.ends_with("[]"), "a schema names only known types");
  return object.is<ListRef, Tuple>() || (type == "int[]" && object.is<Integer>());
}

}  // namespace

std::vector<std::string_view> Schema::names_in(std::string_view text) { return split(text, "|"); }

Schema::Schema(std::string_view text) {
  text.remove_prefix(1);
  text.remove_suffix(1);
  std::optional<size_t> star;
  for (const std::string_view declaration : split(text, ", ")) {
    if (declaration == "*") {
      star = parameters_.size();
    } else if (declaration == kRest) {
      parameters_.push_back({.type = "Any", .name = kRest, .default_value = Tuple()});
    } else {
      const std::vector<std::string_view> sides = split(declaration, "="), words = split(sides[0], " ");
      Parameter& parameter = parameters_.emplace_back(words[0], names_in(words[1])[0], words[0].ends_with('?'));
      parameter.keywords = names_in(words[1]);
      for (const auto& [name, synonym] : kSynonyms)
        if (parameter.name == name) parameter.keywords.push_back(synonym);
      if (parameter.is_optional) parameter.type.remove_suffix(1);
      if (sides.size() > 1) parameter.default_value = literal(parse_expression(sides[1]));
    }
  }
  most_positional_ = star.value_or(parameters_.size());
}

std::optional<size_t> Schema::position_of(std::string_view parameter) const {
  const auto found = std::ranges::find(parameters_, parameter, &Parameter::name);
  return found == parameters_.end() ? std::nullopt : std::optional<size_t>(found - parameters_.begin());
}

std::optional<size_t> Schema::position_of_keyword(std::string_view keyword) const {
  for (size_t position = 0; position < parameters_.size(); ++position)
    if (std::ranges::count(parameters_[position].keywords, keyword) > 0) return position;
  return std::nullopt;
}

std::optional<Objects> Schema::bind(Context& context, const Arguments& arguments) const {
  Objects values = arguments.positional;
  if (const std::optional<size_t> rest = position_of(kRest); rest && values.size() > *rest) {
    const auto first = values.begin() + static_cast<ptrdiff_t>(*rest);
    *first = Tuple({first, values.end()});
    values.resize(*rest + 1);
  }
  if (values.size() > most_positional_) return std::nullopt;
  values.resize(parameters_.size(), Unset{});
  for (const auto& [name, value] : arguments.keywords) {
    const std::optional<size_t> position = position_of_keyword(name);
    if (!position && std::ranges::find(kPlacements, name) != std::end(kPlacements)) continue;
    if (!position || !values[*position].is<Unset>()) return std::nullopt;
    values[*position] = value;
  }
  for (size_t i = 0; i < values.size(); ++i) {
    const Parameter& parameter = parameters_[i];
    if (values[i].is<Unset>() && !parameter.default_value) return std::nullopt;
    if (values[i].is<Unset>()) values[i] = *parameter.default_value;
    if (parameter.type == "Any") continue;
    values[i] = Object(context.resolved(values[i]));
    if (values[i].is<Unusable>()) values[i].refuse(parameter.type);
    if (!(values[i].is<None>() ? parameter.is_optional : accepts(parameter.type, values[i]))) return std::nullopt;
  }
  return values;
}

}  // namespace pliant::torch_import
