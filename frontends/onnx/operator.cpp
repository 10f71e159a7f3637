#include "frontends/onnx/operator.h"

#include <map>

#include "frontends/onnx/operands.h"

namespace pliant::onnx_import {
namespace {

std::map<std::string_view, Operator>& registry() {
  static std::map<std::string_view, Operator> operators;
  return operators;
}

}  // namespace

Value OnnxNode::input(size_t position) const {
  if (!optional_input(position)) throw Error(ErrorCode::model, "input {} is required", position);
  return inputs[position];
}

std::string OnnxNode::choice(std::string_view name, std::initializer_list<std::string_view> allowed) {
  return std::string(allowed.begin()[place_of_choice(*this, name, allowed)]);
}

std::optional<DType> OnnxNode::dtype(std::string_view name) {
  const int64_t number = integer(name, 0);
  if (number != 0 && !dtype_numbered(number))
    throw Error(ErrorCode::unsupported, "the attribute {} names element type {}, which is not supported", name, number);
  return dtype_numbered(number);
}

OperatorFamily::OperatorFamily(std::initializer_list<Operator> operators) {
  for (const Operator& entry : operators)
    ensure(registry().emplace(entry.name, entry).second, "an operator is listed once");
}

const Operator* find_operator(std::string_view name) {
  const auto found = registry().find(name);
  return found == registry().end() ? nullptr : &found->second;
}

std::vector<std::string_view> operator_names() {
  std::vector<std::string_view> names;
  for (const auto& [name, entry] : registry()) names.push_back(name);
  return names;
}

}  // namespace pliant::onnx_import
