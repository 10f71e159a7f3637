#include "server/protocol/json_document.h"

#include "vm/core/error.h"

namespace pliant::server {
namespace {

class Reader : public nlohmann::json_sax<Json> {
 public:
  explicit Reader(JsonDocument& document) : document_(document) {}

  bool null() override { return scalar(nullptr); }
  bool boolean(bool value) override { return scalar(value); }
  bool number_integer(number_integer_t value) override { return scalar(value); }
  bool number_unsigned(number_unsigned_t value) override { return scalar(value); }
  bool number_float(number_float_t value, const string_t&) override { return scalar(value); }
  bool string(string_t& value) override { return scalar(std::move(value)); }
  bool binary(binary_t&) override { return false; }

  bool start_object(size_t) override {
    if (data_) throw Error(ErrorCode::input, "expected the elements of a tensor in \"data\", found an object");
    open(Json::object());
    return true;
  }

  bool key(string_t& name) override {
    if (open_.back()->contains(name)) throw Error(ErrorCode::input, "the JSON has the key {:.100?} twice", name);
    if (open_.size() == 1) is_in_inputs_ = name == "inputs";
    key_ = std::move(name);
    return true;
  }

  bool end_object() override {
    open_.pop_back();
    return true;
  }

  bool start_array(size_t) override {
    if (!data_) {
      const bool is_data =
          is_in_inputs_ && open_.size() == 3 && open_[1]->is_array() && open_[2]->is_object() && key_ == "data";
      open(Json::array());
      if (!is_data) return true;
      data_ = &document_.data[open_[1]->size() - 1];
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
    if (!data_) return add(std::move(value)) != nullptr;
    if (counts_.size() != data_->nesting.size()) refuse_ragged();
    ++counts_.back();
    data_->elements.push_back(std::move(value));
    return true;
  }

  void open(Json container) {
    check_depth(open_.size());
    open_.push_back(add(std::move(container)));
  }

  Json* add(Json value) {
    if (++value_count_ > kMaxJsonValues)
      throw Error(ErrorCode::limit, "apart from its tensors, the JSON is past the limit of {} values", kMaxJsonValues);
    if (open_.empty()) return &(document_.root = std::move(value));
    if (open_.back()->is_array()) return &open_.back()->emplace_back(std::move(value));
    return &((*open_.back())[key_] = std::move(value));
  }

  JsonDocument& document_;
  std::vector<Json*> open_;
  std::string key_;
  size_t value_count_ = 0;
  bool is_in_inputs_ = false;
  FlatData* data_ = nullptr;
  std::vector<int64_t> counts_;  // For each open array of `data_`, its items so far.
};

}  // namespace

JsonDocument::JsonDocument(std::string_view text) {
  // The library takes a zero byte for the end of its input.
  if (const size_t zero = text.find('\0'); zero != std::string_view::npos)
    throw Error(ErrorCode::input,
                "expected JSON in UTF-8, found a zero byte at offset {}; binary tensors need the header "
                "Inference-Header-Content-Length",
                zero);
  Reader reader(*this);
  Json::sax_parse(text, &reader);
}

std::string describe_json(const Json& value) {
  if (value.is_structured()) return fmt::format("an {}", value.type_name());
  return fmt::format("{:.100}", value.dump());
}

}  // namespace pliant::server
