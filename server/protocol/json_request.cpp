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

Parameter parameter_from(std::string_view name, const Json& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number_unsigned()) return value.get<uint64_t>();
  if (value.is_number_integer()) return value.get<int64_t>();
  if (value.is_number()) return value.get<double>();
  if (value.is_string()) return value.get<std::string_view>();
  throw Error(ErrorCode::input, "{:.100?}: expected a number, a string, true or false, found {}", name,
              describe_json(value));
}

// A JSON object that may have only the `known` keys. A null counts as left out.
class Fields {
 public:
  Fields(const Json& object, std::initializer_list<std::string_view> known) : object_(object) {
    if (!object.is_object()) throw Error(ErrorCode::input, "expected an object, found {}", describe_json(object));
    for (const auto& [key, value] : object.get_ref<const Json::object_t&>())
      if (!value.is_null() && std::ranges::find(known, key) == known.end())
        throw Error(ErrorCode::input, "the field {:.100?} is not supported; these are: {}", key,
                    fmt::join(std::span(known), ", "));
  }

  using Test = bool (Json::*)() const noexcept;

  const Json* find(std::string_view key) const {
    const auto found = object_.find(key);
    return found == object_.end() || found->is_null() ? nullptr : &*found;
  }
  const Json* find(std::string_view key, Test is_right, std::string_view expected) const {
    const Json* value = find(key);
    if (value && !(value->*is_right)())
      throw Error(ErrorCode::input, "\"{}\": expected {}, found {}", key, expected, describe_json(*value));
    return value;
  }
  const Json& get(std::string_view key, Test is_right, std::string_view expected) const {
    if (const Json* value = find(key, is_right, expected)) return *value;
    throw Error(ErrorCode::input, "\"{}\" is missing: expected {}", key, expected);
  }

  std::string text(std::string_view key) const { return get(key, &Json::is_string, "a string"); }
  // Calls `take` with the name and the value of each parameter.
  template <typename Take>
  void for_each_parameter(Take take) const {
    const Json* all = find("parameters", &Json::is_object, "an object");
    if (!all) return;
    for (const auto& [name, value] : all->get_ref<const Json::object_t&>())
      if (!value.is_null()) take(name, parameter_from(name, value));
  }

 private:
  const Json& object_;
};

std::vector<int64_t> read_shape(const Fields& input) {
  std::vector<int64_t> shape;
  for (const Json& size : input.get("shape", &Json::is_array, "an array")) {
    const double value = size.is_number() ? size.get<double>() : -1;  // Some languages write 2 as 2.0.
    if (value < 0 || value > kMaxElements || value != std::trunc(value))
      throw Error(ErrorCode::input, "\"shape\": expected integers from 0 to 2^48, found {}", describe_json(size));
    shape.push_back(static_cast<int64_t>(value));
  }
  return shape;
}

// Takes what it uses from the front of `binary`.
NamedTensor read_input(const JsonDocument& document, const Json& object, size_t position, SharedBytes& binary) {
  const Fields input(object, {"name", "shape", "datatype", "parameters", "data"});
  const std::string name = input.text("name");
  const DType dtype = dtype_of(input.text("datatype"));
  const std::vector<int64_t> shape = read_shape(input);
  std::optional<uint64_t> size;
  input.for_each_parameter([&](std::string_view key, const Parameter& value) {
    if (key != "binary_data_size") return check_input_parameter(key, value);
    size = count_in(key, value);
  });
  if (size.has_value() == (input.find("data", &Json::is_array, "an array") != nullptr))
    throw Error(ErrorCode::input, "expected \"data\" or the parameter \"binary_data_size\", found {}",
                size ? "both" : "neither");
  if (!size) return {name, tensor_from_json(dtype, shape, document.data_of(position))};
  if (*size > binary.view.size())
    throw Error(ErrorCode::input, "binary_data_size is {}, but {} bytes are left after the JSON, which {} delimits",
                *size, binary.view.size(), kJsonLengthHeader);
  const SharedBytes own{binary.view.substr(0, *size), binary.owner};
  binary.view.remove_prefix(*size);
  return {name, tensor_from_binary(dtype, shape, own)};
}

RequestedOutput read_output(const Json& object, bool wants_binary) {
  const Fields fields(object, {"name", "parameters"});
  RequestedOutput output{fields.text("name"), wants_binary};
  fields.for_each_parameter([&](std::string_view key, const Parameter& value) { output.set(key, value); });
  return output;
}

// Calls `read` for each item, and names the item in its errors.
template <typename Read>
void for_each_item(const Json& items, std::string_view noun, Read read) {
  for (size_t i = 0; i < items.size(); ++i) {
    try {
      read(items[i], i);
    } catch (const Error& error) {
      const auto name = items[i].find("name");
      throw error.within(name != items[i].end() && name->is_string() ? fmt::format("{} {}", noun, describe_json(*name))
                                                                     : fmt::format("{} number {}", noun, i));
    }
  }
}

}  // namespace

InferRequest parse_json_request(const Body& body, std::string_view model) {
  const JsonDocument document(body.json);
  const Fields root(document.root, {"id", "parameters", "inputs", "outputs", "model_name"});
  if (root.find("model_name") && root.text("model_name") != model)
    throw Error(ErrorCode::input, "the path names the model {:?}, but the body {:.100?}", model,
                root.text("model_name"));

  InferRequest request;
  root.for_each_parameter([&](std::string_view key, const Parameter& value) { request.set(key, value); });
  if (root.find("id")) request.id = root.text("id");

  SharedBytes binary = body.binary;
  for_each_item(root.get("inputs", &Json::is_array, "an array"), "input", [&](const Json& item, size_t position) {
    request.inputs.push_back(read_input(document, item, position, binary));
  });
  if (!binary.view.empty())
    throw Error(ErrorCode::input, "the body has {} bytes of binary data that no input claims", binary.view.size());
  if (const Json* outputs = root.find("outputs", &Json::is_array, "an array"))
    for_each_item(*outputs, "output", [&](const Json& item, size_t) {
      request.outputs.push_back(read_output(item, request.wants_binary));
    });
  return request;
}

bool parse_json_index_request(std::string_view text) {
  if (text.empty()) return false;
  const JsonDocument document(text);
  const Json* ready = Fields(document.root, {"ready"}).find("ready", &Json::is_boolean, "true or false");
  return ready && ready->get<bool>();
}

void check_json_control_request(std::string_view text) {
  if (text.empty()) return;
  const JsonDocument document(text);
  Fields(document.root, {"parameters"}).for_each_parameter([](std::string_view name, const Parameter&) {
    check_control_parameter(name);
  });
}

}  // namespace pliant::server
