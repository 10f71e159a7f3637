#include "vm/run/string_table.h"

#include <algorithm>

#include "vm/core/error.h"

namespace pliant {

StringTable::StringTable(std::span<const std::string> initial, Memory* memory) {
  intern("");
  for (const std::string& text : initial) intern(text);
  initial_size_ = size();
  if (memory) added_.emplace(*memory);
}

template <typename Text>
int64_t StringTable::find_or_add(Text&& text) {
  if (const auto found = handles_.find(text); found != handles_.end()) return found->second;
  if (added_) added_->add(std::ssize(text) + Memory::kOverhead);
  const int64_t handle = size();
  handles_.emplace(texts_.emplace_back(std::forward<Text>(text)), handle);
  return handle;
}

int64_t StringTable::intern(std::string_view text) { return find_or_add(text); }

int64_t StringTable::join(int64_t first, int64_t second) {
  const int64_t length = std::ssize(text(first)) + std::ssize(text(second));
  if (added_) added_->check_room(length);
  std::string joined;
  joined.reserve(length);
  joined.append(text(first)).append(text(second));
  return find_or_add(std::move(joined));
}

const std::string& StringTable::text(int64_t handle) const {
  ensure(handle >= 0 && handle < size(), "a string's handle is in the table");
  return texts_[handle];
}

void StringTable::forget_added() {
  for (; size() > initial_size_; texts_.pop_back()) handles_.erase(texts_.back());
  if (added_) added_->release();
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
