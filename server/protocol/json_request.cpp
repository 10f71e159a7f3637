#include "server/protocol/json_request.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "server/protocol/binary_tensors.h"
#include "server/protocol/datatypes.h"
#include "server/protocol/json_document.h"
#include "server/protocol/json_tensors.h"

namespace pliant::server {
namespace {

using Type = JsonNode::Type;

Parameter parameter_from(const JsonNode& node) {
  const Json& value = node.scalar;
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number_unsigned()) return value.get<uint64_t>();
  if (value.is_number_integer()) return value.get<int64_t>();
  if (value.is_number()) return value.get<double>();
  if (value.is_string()) return value.get<std::string_view>();
  throw Error(ErrorCode::input, "{:.100?}: expected a number, a string, true or false, found {}", node.key,
              describe_json(node));
}

// A JSON object that may have only the `known` keys. A null counts as left out.
class Fields {
 public:
  Fields(const JsonNode& object, std::initializer_list<std::string_view> known) : object_(object) {
    if (object.type != Type::object)
      throw Error(ErrorCode::input, "expected an object, found {}", describe_json(object));
    for (const JsonNode& member : object.items)
      if (member.type != Type::null && std::ranges::find(known, member.key) == known.end())
        throw Error(ErrorCode::input, "the field {:.100?} is not supported; these are: {}", member.key,
                    fmt::join(std::span(known), ", "));
  }

  const JsonNode* find(std::string_view key, Type type) const {
    const JsonNode* value = object_.find(key);
    if (value && value->type != type)
      throw Error(ErrorCode::input, "\"{}\": expected {}, found {}", key, noun_for(type), describe_json(*value));
    return value;
  }
  const JsonNode& get(std::string_view key, Type type) const {
    if (const JsonNode* value = find(key, type)) return *value;
    throw Error(ErrorCode::input, "\"{}\" is missing: expected {}", key, noun_for(type));
  }
  std::string text(std::string_view key) const { return get(key, Type::string).scalar; }

  // Calls `take` with the name and the value of each parameter.
  template <typename Take>
  void for_each_parameter(Take take) const {
    if (const JsonNode* all = find("parameters", Type::object))
      for (const JsonNode& member : all->items)
        if (member.type != Type::null) take(member.key, parameter_from(member));
  }

 private:
  static std::string_view noun_for(Type type) {
    if (type == Type::string) return "a string";
    if (type == Type::boolean) return "true or false";
    return type == Type::array ? "an array" : "an object";
  }

  const JsonNode& object_;
};

std::vector<int64_t> read_shape(const Fields& input) {
  std::vector<int64_t> shape;
  for (const JsonNode& size : input.get("shape", Type::array).items) {
    const double value = size.scalar.is_number() ? size.scalar.get<double>() : -1;  // Some languages write 2 as 2.0.
    if (value < 0 || value > kMaxElements || value != std::trunc(value))
      throw Error(ErrorCode::input, "\"shape\": expected integers from 0 to 2^48, found {}", describe_json(size));
    shape.push_back(static_cast<int64_t>(value));
  }
  return shape;
}

// Takes what it uses from the front of `binary`.
NamedTensor read_input(const JsonNode& object, SharedBytes& binary) {
  const Fields input(object, {"name", "shape", "datatype", "parameters", "data"});
  const std::string name = input.text("name");
  const DType dtype = dtype_of(input.text("datatype"));
  const std::vector<int64_t> shape = read_shape(input);
  std::optional<uint64_t> size;
  input.for_each_parameter([&](std::string_view key, const Parameter& value) {
    if (key != "binary_data_size") return check_input_parameter(key, value);
    size = count_in(key, value);
  });
  const JsonNode* data = input.find("data", Type::array);
  if (size.has_value() == (data != nullptr))
    throw Error(ErrorCode::input, "expected \"data\" or the parameter \"binary_data_size\", found {}",
                size ? "both" : "neither");
  if (!size) return {name, tensor_from_json(dtype, shape, *data->data)};
  if (*size > binary.view.size())
    throw Error(ErrorCode::input, "binary_data_size is {}, but {} bytes are left after the JSON, which {} delimits",
                *size, binary.view.size(), kJsonLengthHeader);
  const SharedBytes own{binary.view.substr(0, *size), binary.owner};
  binary.view.remove_prefix(*size);
  return {name, tensor_from_binary(dtype, shape, own)};
}

RequestedOutput read_output(const JsonNode& object, bool wants_binary) {
  const Fields fields(object, {"name", "parameters"});
  RequestedOutput output{fields.text("name"), wants_binary};
  fields.for_each_parameter([&](std::string_view key, const Parameter& value) { output.set(key, value); });
  return output;
}

// Calls `read` for each item, and names the item in its errors.
template <typename Read>
void for_each_item(const JsonNode& list, std::string_view noun, Read read) {
  for (const JsonNode& item : list.items) {
    try {
      read(item);
    } catch (const Error& error) {
      const JsonNode* name = item.find("name");
      throw error.within(name && name->type == Type::string
                             ? fmt::format("{} {}", noun, describe_json(*name))
                             : fmt::format("{} number {}", noun, &item - list.items.data()));
    }
  }
}

}  // namespace

InferRequest parse_json_request(const Body& body, std::string_view model) {
  const JsonNode document = parse_json(body.json);
  const Fields root(document, {"id", "parameters", "inputs", "outputs", "model_name"});
  if (document.find("model_name") && root.text("model_name") != model)
    throw Error(ErrorCode::input, "the path names the model {:?}, but the body {:.100?}", model,
                root.text("model_name"));

  InferRequest request;
  root.for_each_parameter([&](std::string_view key, const Parameter& value) { request.set(key, value); });
  if (document.find("id")) request.id = root.text("id");

  SharedBytes binary = body.binary;
  for_each_item(root.get("inputs", Type::array), "input",
                [&](const JsonNode& item) { request.inputs.push_back(read_input(item, binary)); });
  if (!binary.view.empty())
    throw Error(ErrorCode::input, "the body has {} bytes of binary data that no input claims", binary.view.size());
  if (const JsonNode* outputs = root.find("outputs", Type::array))
    for_each_item(*outputs, "output",
                  [&](const JsonNode& item) { request.outputs.push_back(read_output(item, request.wants_binary)); });
  return request;
}

bool parse_json_index_request(std::string_view text) {
  if (text.empty()) return false;
  const JsonNode document = parse_json(text);
  const JsonNode* ready = Fields(document, {"ready"}).find("ready", Type::boolean);
  return ready && ready->scalar.get<bool>();
}

void check_json_control_request(std::string_view text) {
  if (text.empty()) return;
  const JsonNode document = parse_json(text);
  Fields(document, {"parameters"}).for_each_parameter([](std::string_view name, const Parameter&) {
    check_control_parameter(name);
  });
}

}  // namespace pliant::server
