#include "server/protocol/infer_request.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "server/protocol/binary_tensors.h"
#include "server/protocol/datatypes.h"
#include "server/protocol/json_document.h"
#include "server/protocol/json_tensors.h"

namespace pliant::server {
namespace {

constexpr size_t kLongestSequenceId = 256;

// A JSON object that may have only the `known` keys. A null counts as left out.
class Fields {
 public:
  Fields(const Json* object, std::string_view noun, std::initializer_list<std::string_view> known) : object_(object) {
    if (!object) return;
    if (!object->is_object()) throw Error(ErrorCode::input, "expected an object, found {}", describe_json(*object));
    for (const auto& [key, value] : object->items())
      if (!value.is_null() && std::ranges::find(known, key) == known.end())
        throw Error(ErrorCode::input, "the {} {:.100?} is not supported; these are: {}", noun, key,
                    fmt::join(std::span(known), ", "));
  }

  using Test = bool (Json::*)() const noexcept;

  const Json* find(const char* key) const {
    if (!object_) return nullptr;
    const auto found = object_->find(key);
    return found == object_->end() || found->is_null() ? nullptr : &*found;
  }
  const Json* find(const char* key, Test is_right, std::string_view expected) const {
    const Json* value = find(key);
    if (value && !(value->*is_right)())
      throw Error(ErrorCode::input, "\"{}\": expected {}, found {}", key, expected, describe_json(*value));
    return value;
  }
  const Json& get(const char* key, Test is_right, std::string_view expected) const {
    if (const Json* value = find(key, is_right, expected)) return *value;
    throw Error(ErrorCode::input, "\"{}\" is missing: expected {}", key, expected);
  }

  std::string text(const char* key) const { return get(key, &Json::is_string, "a string"); }
  bool flag(const char* key, bool otherwise = false) const {
    const Json* value = find(key, &Json::is_boolean, "true or false");
    return value ? value->get<bool>() : otherwise;
  }
  std::optional<uint64_t> count(const char* key) const {
    const Json* value = find(key, &Json::is_number_unsigned, "an integer that is not negative");
    return value ? std::optional(value->get<uint64_t>()) : std::nullopt;
  }
  Fields parameters(std::initializer_list<std::string_view> known) const {
    const Fields given(find("parameters", &Json::is_object, "an object"), "parameter", known);
    // MLServer's clients say how to decode a tensor. These two ways leave it as it is.
    if (const Json* type = given.find("content_type"); type && *type != "np" && *type != "str")
      throw Error(ErrorCode::input, R"("content_type": expected "np" or "str", found {})", describe_json(*type));
    return given;
  }

 private:
  const Json* object_;
};

DType read_datatype(const Fields& input) {
  const std::string name = input.text("datatype");
  const Datatype* found = std::ranges::find(kDatatypes, name, &Datatype::name);
  if (found != std::end(kDatatypes)) return found->dtype;
  throw Error(ErrorCode::input, "\"datatype\": expected one of {}, found {:.100?}",
              fmt::join(kDatatypes | std::views::transform(&Datatype::name), ", "), name);
}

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
  const Fields input(&object, "field", {"name", "shape", "datatype", "parameters", "data"});
  const std::string name = input.text("name");
  const DType dtype = read_datatype(input);
  const std::vector<int64_t> shape = read_shape(input);
  const std::optional<uint64_t> size = input.parameters({"binary_data_size", "content_type"}).count("binary_data_size");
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
  const Fields output(&object, "field", {"name", "parameters"});
  return {output.text("name"), output.parameters({"binary_data", "content_type"}).flag("binary_data", wants_binary)};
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

std::optional<SequenceStep> read_sequence(const Fields& parameters) {
  SequenceStep step{.starts = parameters.flag("sequence_start"), .ends = parameters.flag("sequence_end")};
  const Json* id = parameters.find("sequence_id");
  if (id && !id->is_number_unsigned() && !(id->is_string() && id->get<std::string_view>().size() <= kLongestSequenceId))
    throw Error(ErrorCode::input,
                "\"sequence_id\": expected an unsigned integer or a string of up to {} bytes, found {}",
                kLongestSequenceId, describe_json(*id));
  if (id) step.id = id->dump();
  if (id && step.id != "0" && step.id != "\"\"") return step;
  if (step.starts || step.ends)
    throw Error(ErrorCode::input, "sequence_start and sequence_end need a sequence_id that is neither 0 nor empty");
  return std::nullopt;
}

}  // namespace

InferRequest parse_infer_request(const Body& body, std::string_view model) {
  const JsonDocument document(body.json);
  const Fields root(&document.root, "field", {"id", "parameters", "inputs", "outputs", "model_name"});
  if (root.find("model_name") && root.text("model_name") != model)
    throw Error(ErrorCode::input, "the path names the model {:?}, but the body {:.100?}", model,
                root.text("model_name"));
  const Fields parameters = root.parameters(
      {"binary_data_output", "sequence_id", "sequence_start", "sequence_end", "timeout", "content_type"});

  InferRequest request{.wants_binary = parameters.flag("binary_data_output"), .sequence = read_sequence(parameters)};
  if (root.find("id")) request.id = root.text("id");
  if (const uint64_t microseconds = parameters.count("timeout").value_or(0))
    request.timeout = static_cast<double>(microseconds) / 1e6;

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

}  // namespace pliant::server
