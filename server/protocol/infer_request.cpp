#include "server/protocol/infer_request.h"

#include "server/core/text.h"
#include "vm/core/error.h"

namespace pliant::server {
namespace {

constexpr size_t kLongestSequenceId = 256;
constexpr std::string_view kRequestParameters[] = {"binary_data_output", "content_type",   "priority", "sequence_end",
                                                   "sequence_id",        "sequence_start", "timeout"};

[[noreturn]] void refuse_value(std::string_view name, std::string_view expected, const Parameter& value) {
  const auto* text = std::get_if<std::string_view>(&value);
  throw Error(ErrorCode::input, "{:?}: expected {}, found {}", name, expected,
              text ? fmt::format("{:.100?}", *text) : std::visit([](auto it) { return fmt::to_string(it); }, value));
}

[[noreturn]] void refuse_parameter(std::string_view name, std::string_view advice) {
  throw Error(ErrorCode::input, "the parameter {:.100?} is not supported; {}", name, advice);
}

bool flag_in(std::string_view name, const Parameter& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag;
  refuse_value(name, "true or false", value);
}

std::optional<uint64_t> as_count(const Parameter& value) {
  if (const auto* count = std::get_if<uint64_t>(&value)) return *count;
  if (const auto* count = std::get_if<int64_t>(&value); count && *count >= 0) return *count;
  return std::nullopt;
}

std::string sequence_id_in(std::string_view name, const Parameter& value) {
  if (const std::optional<uint64_t> number = as_count(value)) return *number ? fmt::to_string(*number) : "";
  if (const auto* text = std::get_if<std::string_view>(&value); text && text->size() <= kLongestSequenceId)
    return text->empty() ? "" : fmt::format("{:?}", *text);
  refuse_value(name, fmt::format("an unsigned integer or a string of up to {} bytes", kLongestSequenceId), value);
}

// MLServer's clients say how to decode a tensor. These two ways leave it as it is.
void check_content_type(const Parameter& value) {
  const auto* type = std::get_if<std::string_view>(&value);
  if (!type || (*type != "np" && *type != "str")) refuse_value("content_type", R"("np" or "str")", value);
}

// A client may add parameters of its own, which no model can read. But one that looks like the server's is a mistake.
void check_custom_parameter(std::string_view name) {
  for (const std::string_view own : kRequestParameters)
    if (equals_in_any_case(name, own)) refuse_parameter(name, fmt::format("did you mean {:?}?", own));
  // Every response here is the final one, and says so on a stream.
  if (name.starts_with("triton_") && name != "triton_enable_empty_final_response")
    refuse_parameter(name, "names that start with triton_ are reserved");
}

}  // namespace

uint64_t count_in(std::string_view name, const Parameter& value) {
  if (const std::optional<uint64_t> count = as_count(value)) return *count;
  refuse_value(name, "an integer that is not negative", value);
}

void check_input_parameter(std::string_view name, const Parameter& value) {
  if (name != "content_type") refuse_parameter(name, "an input takes content_type, and binary_data_size over HTTP");
  check_content_type(value);
}

void check_control_parameter(std::string_view name) {
  // No model depends on another, so this one is honoured with either value.
  if (name != "unload_dependents") refuse_parameter(name, "models and their configurations come only from the folder");
}

void RequestedOutput::set(std::string_view parameter, const Parameter& value) {
  if (parameter == "binary_data") {
    is_binary = flag_in(parameter, value);
  } else if (parameter == "classification") {
    classes = count_in(parameter, value);
  } else if (parameter == "content_type") {
    check_content_type(value);
  } else {
    refuse_parameter(parameter, "an output takes binary_data, classification and content_type");
  }
}

void InferRequest::set(std::string_view parameter, const Parameter& value) {
  if (parameter == "sequence_id") {
    sequence.id = sequence_id_in(parameter, value);
  } else if (parameter == "sequence_start") {
    sequence.starts = flag_in(parameter, value);
  } else if (parameter == "sequence_end") {
    sequence.ends = flag_in(parameter, value);
  } else if (parameter == "binary_data_output") {
    wants_binary = flag_in(parameter, value);
  } else if (parameter == "priority") {
    priority = count_in(parameter, value);
  } else if (parameter == "timeout") {
    if (const uint64_t microseconds = count_in(parameter, value)) timeout = static_cast<double>(microseconds) / 1e6;
  } else if (parameter == "content_type") {
    check_content_type(value);
  } else {
    check_custom_parameter(parameter);
  }
}

}  // namespace pliant::server
