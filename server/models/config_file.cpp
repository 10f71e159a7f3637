#include "server/models/config_file.h"

#include <fmt/ranges.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>

#include <algorithm>

#include "vm/core/error.h"

namespace pliant::server {
namespace {

namespace protobuf = google::protobuf;

constexpr std::string_view kTuningFields[] = {"cc_model_filenames", "instance_group", "metric_tags", "model_metrics",
                                              "model_warmup", "optimization", "parameters", "response_cache",
                                              // Of dynamic_batching.
                                              "default_queue_policy", "max_queue_delay_microseconds",
                                              "preferred_batch_size", "preserve_ordering", "priority_queue_policy",
                                              // Of sequence_batching, and of its states.
                                              "direct", "oldest", "use_growable_memory",
                                              "use_same_buffer_for_input_output"};
constexpr std::string_view kPlatforms[] = {"", "onnxruntime_onnx", "pytorch_libtorch", "pliant_executable"};
constexpr std::string_view kBackends[] = {"", "onnxruntime", "pytorch", "pliant"};
constexpr int kDeepestNesting = 32;

void add_once(std::vector<std::string>& names, std::string_view name) {
  if (std::ranges::find(names, name) == names.end()) names.emplace_back(name);
}

struct Complaints : protobuf::io::ErrorCollector {
  void RecordError(int line, int, absl::string_view message) override {
    if (error.empty()) error = fmt::format("line {}: {}", line + 1, as_view(message));
  }
  // The parser warns of each field that it skips, whose name is the last thing in quotes.
  void RecordWarning(int, int, absl::string_view message) override {
    const std::string_view start = as_view(message).substr(0, message.rfind('"'));
    add_once(skipped, start.substr(start.rfind('"') + 1));
  }
  static std::string_view as_view(absl::string_view text) { return {text.begin(), text.end()}; }

  std::string error;
  std::vector<std::string> skipped;
};

// The parser can skip `name [...]` only if a colon follows the name, which Triton's files leave out.
std::string with_colons_before_lists(std::string_view text, Complaints& complaints) {
  protobuf::io::ArrayInputStream input(std::to_address(text.begin()), static_cast<int>(text.size()));
  protobuf::io::Tokenizer tokens(&input, &complaints);
  tokens.set_comment_style(protobuf::io::Tokenizer::SH_COMMENT_STYLE);
  tokens.set_allow_f_after_float(true);
  std::string result;
  for (int line = 0; tokens.Next(); line = tokens.current().line) {
    result.append(tokens.current().line - line, '\n');
    const bool follows_name = tokens.previous().type == protobuf::io::Tokenizer::TYPE_IDENTIFIER;
    result.append(follows_name && tokens.current().text == "[" ? ":" : " ").append(tokens.current().text);
  }
  return result;
}

// The fields that the server knows, but honours only with some values.
void add_unsupported_values(const wire::ModelConfig& config, std::vector<std::string>& names) {
  if (std::ranges::count(kPlatforms, config.platform()) == 0)
    add_once(names, fmt::format("platform: {:?}", config.platform()));
  if (std::ranges::count(kBackends, config.backend()) == 0)
    add_once(names, fmt::format("backend: {:?}", config.backend()));
  if (config.model_transaction_policy().decoupled()) add_once(names, "decoupled");
  for (const wire::Input& input : config.input()) {
    if (input.is_shape_tensor()) add_once(names, "is_shape_tensor");
    if (input.allow_ragged_batch()) add_once(names, "allow_ragged_batch");
  }
  for (const wire::Output& output : config.output())
    if (output.is_shape_tensor()) add_once(names, "is_shape_tensor");
}

}  // namespace

ConfigFile parse_config_file(std::string_view text) {
  ConfigFile file;
  Complaints complaints;
  protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&complaints);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(kDeepestNesting);
  if (!parser.ParseFromString(with_colons_before_lists(text, complaints), &file.config) || !complaints.error.empty())
    throw Error(ErrorCode::model, "{}", complaints.error);

  std::vector<std::string> unsupported;
  for (const std::string& name : complaints.skipped)
    (std::ranges::count(kTuningFields, name) > 0 ? file.without_effect : unsupported).push_back(name);
  add_unsupported_values(file.config, unsupported);
  if (!unsupported.empty())
    throw Error(ErrorCode::unsupported, "these fields are not supported: {}", fmt::join(unsupported, ", "));

  if (file.config.max_batch_size() < 0)
    throw Error(ErrorCode::model, "max_batch_size: expected 0 or more, found {}", file.config.max_batch_size());
  const wire::DynamicBatching& batching = file.config.dynamic_batching();
  if (batching.default_priority_level() > batching.priority_levels())
    throw Error(ErrorCode::model, "default_priority_level: expected at most priority_levels, which is {}, found {}",
                batching.priority_levels(), batching.default_priority_level());
  return file;
}

}  // namespace pliant::server
