#include "vm/program/signature.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <utility>

#include "vm/core/error.h"

namespace pliant {
namespace {

std::vector<std::string> spell(const std::vector<Extent>& shape) {
  std::vector<std::string> sizes;
  sizes.reserve(shape.size());
  for (const Extent& extent : shape) {
    if (extent.is_fixed()) {
      sizes.push_back(fmt::to_string(extent.size));
    } else {
      sizes.push_back(extent.name.empty() ? "?" : extent.name);
    }
  }
  return sizes;
}

// Whether one name is the other with a change of case, or with something added.
bool resembles(std::string_view a, std::string_view b) {
  const auto same_letter = [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); };
  return !std::ranges::search(a, b, same_letter).empty() || !std::ranges::search(b, a, same_letter).empty();
}

std::string list_inputs(std::span<const Port> inputs) {
  std::string text = inputs.empty() ? "\n  it has no inputs" : "\n  its inputs:";
  for (const Port& input : inputs)
    text +=
        fmt::format("\n    {}  {}{}", input.name, describe_type(input), input.default_value ? "  (has a default)" : "");
  return text;
}

// What is wrong with `tensor` as (an item of) `port`, or nothing.
std::string tensor_mismatch(const Port& port, const Tensor& tensor) {
  if (tensor.dtype() != port.dtype)
    return fmt::format("the element type must be {}, not {}", port.dtype, tensor.dtype());
  if (!port.shape) return {};
  if (tensor.rank() != port.shape->size())
    return fmt::format("the rank must be {}, not {}", port.shape->size(), tensor.rank());
  for (size_t axis = 0; axis < tensor.rank(); ++axis) {
    const Extent& extent = (*port.shape)[axis];
    if (extent.is_fixed() && extent.size != tensor.shape()[axis])
      return fmt::format("axis {} must have size {}, not {}", axis, extent.size, tensor.shape()[axis]);
  }
  return {};
}

std::string map_mismatch(const Port& port, const Datum& datum) {
  const auto* parts = std::get_if<Sequence>(&datum);
  if (!parts || parts->items().size() != 2) return "a map must be a sequence of two tensors, its keys and its values";
  const Tensor &keys = parts->items()[0], &values = parts->items()[1];
  const int64_t entries = port.shape->front().is_fixed() ? port.shape->front().size : keys.size();
  const auto fits = [&](const Tensor& part, DType dtype, size_t rank) {
    return part.dtype() == dtype && part.rank() == rank && part.shape().back() == entries;
  };
  if (fits(keys, *port.key_dtype, 1) && fits(values, port.dtype, port.is_sequence ? 2 : 1)) return {};
  return fmt::format("its keys are {}, and its values {}", describe(keys), describe(values));
}

}  // namespace

std::string mismatch(const Port& port, const Datum& datum) {
  if (std::holds_alternative<None>(datum)) return port.is_optional ? "" : "it is not optional";
  if (port.key_dtype) return map_mismatch(port, datum);
  if (const auto* tensor = std::get_if<Tensor>(&datum))
    return port.is_sequence ? "it must be a sequence" : tensor_mismatch(port, *tensor);
  if (!port.is_sequence) return "it must be a tensor";
  for (size_t position = 0; const Tensor& item : std::get<Sequence>(datum).items()) {
    if (const std::string problem = tensor_mismatch(port, item); !problem.empty())
      return fmt::format("in item {}, {}", position, problem);
    ++position;
  }
  return {};
}

std::string describe_type(const Port& port) {
  std::string text = port.shape ? fmt::format("{}[{}]", port.dtype, fmt::join(spell(*port.shape), ", "))
                                : fmt::format("{}[...]", port.dtype);
  if (port.key_dtype) text = fmt::format("map<{}, {}>", *port.key_dtype, port.dtype);
  if (port.is_sequence) text = fmt::format("sequence<{}>", text);
  return port.is_optional ? fmt::format("optional<{}>", text) : text;
}

size_t find_input(std::span<const Port> inputs, std::string_view name) {
  if (const auto found = std::ranges::find(inputs, name, &Port::name); found != inputs.end())
    return found - inputs.begin();
  const auto near = std::ranges::find_if(inputs, [&](const Port& input) { return resembles(input.name, name); });
  throw Error(ErrorCode::input, "the model has no input named {:?}{}{}", name, list_inputs(inputs),
              near == inputs.end() ? "" : fmt::format("\n  did you mean {:?}?", near->name));
}

InputChecker::InputChecker(std::span<const Port> inputs) : inputs_(inputs) {
  std::map<std::string_view, Axis> first_uses;
  for (size_t input = 0; input < inputs.size(); ++input) {
    const Port& port = inputs[input];
    if (!port.shape || port.is_sequence || port.is_optional || port.key_dtype) continue;
    for (size_t axis = 0; axis < port.shape->size(); ++axis) {
      const Extent& extent = (*port.shape)[axis];
      if (extent.is_fixed() || extent.name.empty()) continue;
      const auto [first, is_new] = first_uses.try_emplace(extent.name, Axis{input, axis});
      if (!is_new) shared_names_.push_back({first->second, {input, axis}});
    }
  }
}

void InputChecker::check(std::span<const Datum> arguments) const {
  if (arguments.size() != inputs_.size())
    throw Error(ErrorCode::input, "the model takes {} input(s), but got {}{}", inputs_.size(), arguments.size(),
                list_inputs(inputs_));
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Port& port = inputs_[i];
    if (std::holds_alternative<None>(arguments[i])) {
      if (port.is_optional) continue;
      throw Error(ErrorCode::input, "input {:?} is missing{}", port.name, list_inputs(inputs_));
    }
    if (const std::string problem = mismatch(port, arguments[i]); !problem.empty())
      throw Error(ErrorCode::input, "input {:?}: expected {}, found {}: {}", port.name, describe_type(port),
                  describe(arguments[i]), problem);
  }
  const auto size = [&](const Axis& at) { return std::get<Tensor>(arguments[at.input]).shape()[at.axis]; };
  for (const SharedName& shared : shared_names_)
    if (size(shared.first) != size(shared.other)) report_clash(shared, arguments);
}

void InputChecker::report_clash(const SharedName& shared, std::span<const Datum> arguments) const {
  const auto place = [&](const Axis& at) {
    return fmt::format("{} on axis {} of input {:?}", std::get<Tensor>(arguments[at.input]).shape()[at.axis], at.axis,
                       inputs_[at.input].name);
  };
  const Port& other = inputs_[shared.other.input];
  std::vector<std::string> separated = spell(*other.shape);
  const std::string name = std::exchange(separated[shared.other.axis], "?");
  throw Error(ErrorCode::input,
              "the size {:?} is {}, but {}\n  if they may differ, compile with --shape {}={} (shapes= in Python)", name,
              place(shared.first), place(shared.other), other.name, fmt::join(separated, ","));
}

}  // namespace pliant
