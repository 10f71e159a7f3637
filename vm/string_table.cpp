#include "vm/string_table.h"

#include <algorithm>

#include "vm/error.h"

namespace pliant {

StringTable::StringTable(std::span<const std::string> initial) {
  intern("");
  for (const std::string& text : initial) intern(text);
}

int64_t StringTable::intern(std::string_view text) {
  if (const auto found = handles_.find(text); found != handles_.end()) return found->second;
  const int64_t handle = size();
  handles_.emplace(texts_.emplace_back(text), handle);
  return handle;
}

const std::string& StringTable::text(int64_t handle) const {
  ensure(handle >= 0 && handle < size(), "a string's handle is in the table");
  return texts_[handle];
}

void StringTable::forget_from(int64_t handle) {
  for (; size() > handle; texts_.pop_back()) handles_.erase(texts_.back());
}

Tensor StringTable::to_handles(const Tensor& strings) {
  Tensor handles = Tensor::allocate(DType::i64, strings.shape());
  std::ranges::transform(strings.elements<std::string>(), handles.elements<int64_t>().begin(),
                         [&](const std::string& text) { return intern(text); });
  return handles;
}

Tensor StringTable::to_strings(const Tensor& handles) const {
  ensure(handles.dtype() == DType::i64, "strings are held as handles");
  Tensor strings = Tensor::allocate(DType::string, handles.shape());
  std::ranges::transform(handles.elements<int64_t>(), strings.elements<std::string>().begin(),
                         [&](int64_t handle) { return text(handle); });
  return strings;
}

}  // namespace pliant
