#include "server/protocol/json_document.h"

#include <algorithm>
#include <utility>

#include "vm/core/error.h"

namespace pliant::server {
namespace {

constexpr size_t kUsualItems = 4;

class Reader : public nlohmann::json_sax<Json> {
 public:
  explicit Reader(JsonNode& root) : root_(root) { open_.reserve(kMaxJsonDepth); }

  bool null() override { return scalar(nullptr); }
  bool boolean(bool value) override { return scalar(value); }
  bool number_integer(number_integer_t value) override { return scalar(value); }
  bool number_unsigned(number_unsigned_t value) override { return scalar(value); }
  bool number_float(number_float_t value, const string_t&) override { return scalar(value); }
  bool string(string_t& value) override { return scalar(value); }
  bool binary(binary_t&) override { return false; }

  bool start_object(size_t) override {
    if (data_) throw Error(ErrorCode::input, "expected the elements of a tensor in \"data\", found an object");
    open(JsonNode::Type::object);
    return true;
  }

  bool key(string_t& name) override {
    key_ = name;  // A copy leaves the library its buffer.
    return true;
  }

  bool end_object() override {
    keys_.clear();
    for (const JsonNode& member : open_.back()->items) keys_.emplace_back(member.key);
    std::ranges::sort(keys_);
    if (const auto twice = std::ranges::adjacent_find(keys_); twice != keys_.end())
      throw Error(ErrorCode::input, "the JSON has the key {:.100?} twice", *twice);
    open_.pop_back();
    return true;
  }

  bool start_array(size_t) override {
    if (!data_) {
      const JsonNode& array = open(JsonNode::Type::array);
      if (open_.size() != 4 || open_[1]->key != "inputs" || array.key != "data") return true;
      data_ = (open_.back()->data = std::make_unique<FlatData>()).get();
    } else {
      ++counts_.back();
    }
    if (counts_.size() == data_->nesting.size()) {
      if (!data_->elements.empty()) refuse_ragged();
      data_->nesting.push_back(-1);
    }
    check_depth(open_.size() - 1 + counts_.size());
    counts_.push_back(0);
    return true;
  }

  bool end_array() override {
    if (data_) {
      int64_t& length = data_->nesting[counts_.size() - 1];
      if (length >= 0 && length != counts_.back()) refuse_ragged();
      length = counts_.back();
      counts_.pop_back();
      if (!counts_.empty()) return true;
      data_ = nullptr;
    }
    open_.pop_back();
    return true;
  }

  bool parse_error(size_t, const std::string&, const Json::exception& error) override {
    const std::string_view message = error.what();
    throw Error(ErrorCode::input, "the body is not JSON: {}", message.substr(message.find("] ") + 2));
  }

 private:
  [[noreturn]] static void refuse_ragged() {
    throw Error(ErrorCode::input, "the arrays in \"data\" differ in length or depth");
  }

  static void check_depth(size_t outer) {
    if (outer >= kMaxJsonDepth)
      throw Error(ErrorCode::limit, "the JSON is nested past the limit of {} levels", kMaxJsonDepth);
  }

  bool scalar(Json value) {
    if (!data_) {
      JsonNode& node = add(value.type());
      node.scalar = std::move(value);
      return true;
    }
    if (counts_.size() != data_->nesting.size()) refuse_ragged();
    ++counts_.back();
    data_->elements.push_back(std::move(value));
    return true;
  }

  JsonNode& open(JsonNode::Type type) {
    check_depth(open_.size());
    return *open_.emplace_back(&add(type));
  }

  JsonNode& add(JsonNode::Type type) {
    if (++value_count_ > kMaxJsonValues)
      throw Error(ErrorCode::limit, "apart from its tensors, the JSON is past the limit of {} values", kMaxJsonValues);
    if (open_.empty()) return root_ = {.type = type};
    open_.back()->items.reserve(kUsualItems);
    return open_.back()->items.emplace_back(JsonNode{std::exchange(key_, {}), type});
  }

  JsonNode& root_;
  std::vector<JsonNode*> open_;
  std::string key_;
  std::vector<std::string_view> keys_;  // Kept only for its capacity.
  size_t value_count_ = 0;
  FlatData* data_ = nullptr;
  std::vector<int64_t> counts_;  // For each open array of `data_`, its items so far.
};

}  // namespace

const JsonNode* JsonNode::find(std::string_view name) const {
  const auto found = std::ranges::find(items, name, &JsonNode::key);
  return found == items.end() || found->type == Type::null ? nullptr : &*found;
}

JsonNode parse_json(std::string_view text) {
  // The library takes a zero byte for the end of its input.
  if (const size_t zero = text.find('\0'); zero != std::string_view::npos)
    throw Error(ErrorCode::input,
                "expected JSON in UTF-8, found a zero byte at offset {}; binary tensors need the header "
                "Inference-Header-Content-Length",
                zero);
  JsonNode root;
  Reader reader(root);
  Json::sax_parse(text, &reader);
  return root;
}

std::string describe_json(const Json& value) { return fmt::format("{:.100}", value.dump()); }

std::string describe_json(const JsonNode& node) {
  if (node.type == JsonNode::Type::array) return "an array";
  return node.type == JsonNode::Type::object ? "an object" : describe_json(node.scalar);
}

}  // namespace pliant::server
