#include "embed/ort/string_tensors.h"

#include "embed/ort/entry.h"
#include "embed/ort/value.h"

namespace pliant::ort {
namespace {

std::span<std::string> strings_in(const OrtValue& value) {
  const Tensor& tensor = tensor_in(value);
  if (tensor.dtype() != DType::string)
    throw Error(ErrorCode::usage, "expected a tensor of strings, found {}", describe(tensor));
  return tensor.elements<std::string>();
}

std::string& string_at(const OrtValue& value, size_t index) {
  const std::span<std::string> strings = strings_in(value);
  return strings[checked_index(index, strings.size(), "strings")];
}

size_t total_length(std::span<const std::string> strings) {
  size_t length = 0;
  for (const std::string& each : strings) length += each.size();
  return length;
}

void expect_one_each(std::span<const std::string> strings, size_t count, std::string_view role) {
  if (count != strings.size())
    throw Error(ErrorCode::usage, "expected {} {}, one for each element, found {}", strings.size(), role, count);
}

// One after another, and with no terminators.
void write_joined(std::span<const std::string> strings, void* buffer, size_t room) {
  const size_t length = total_length(strings);
  if (room < length) throw Error(ErrorCode::usage, "expected a buffer of {} bytes, found one of {}", length, room);
  char* next = array_of(static_cast<char*>(buffer), length, "bytes").data();
  for (const std::string& each : strings) next = std::ranges::copy(each, next).out;
}

}  // namespace

void add_string_entries(OrtApi& api) {
  using Value = const OrtValue&;
  PLIANT_ENTRY(FillStringTensor) = [](Value value, const char* const* texts, size_t count) {
    const std::span<std::string> strings = strings_in(value);
    expect_one_each(strings, count, "strings");
    std::ranges::copy(full_array_of(texts, count, "strings"), strings.begin());
  };
  PLIANT_ENTRY(FillStringTensorElement) = [](Value value, std::string_view text, size_t index) {
    string_at(value, index) = text;
  };
  PLIANT_ENTRY(GetResizedStringTensorElementBuffer) = [](Value value, size_t index, size_t length) {
    std::string& text = string_at(value, index);
    text.resize(length);
    return text.data();
  };
  PLIANT_ENTRY(GetStringTensorDataLength) = [](Value value) { return total_length(strings_in(value)); };
  PLIANT_ENTRY(GetStringTensorContent) = [](Value value, void* buffer, size_t room, size_t* offsets, size_t count) {
    const std::span<const std::string> strings = strings_in(value);
    expect_one_each(strings, array_of(offsets, count, "offsets").size(), "offsets");
    write_joined(strings, buffer, room);
    for (size_t i = 0; i < count; ++i) offsets[i] = i == 0 ? 0 : offsets[i - 1] + strings[i - 1].size();
  };
  PLIANT_ENTRY(GetStringTensorElementLength) = [](Value value, size_t index) { return string_at(value, index).size(); };
  PLIANT_ENTRY(GetStringTensorElement) = [](Value value, size_t room, size_t index, void* buffer) {
    write_joined({&string_at(value, index), 1}, buffer, room);
  };
}

}  // namespace pliant::ort
