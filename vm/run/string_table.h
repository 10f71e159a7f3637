#pragma once

#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "vm/core/tensor.h"
#include "vm/run/memory.h"

namespace pliant {

// Inside a run a string is an i64 handle, equal for equal strings, so that every kernel that moves or compares
// integers serves strings too. The first handles are the program's own strings; handle 0 is the empty string.
class StringTable {
 public:
  // Strings that are added to `initial` count against the limit of `memory`.
  explicit StringTable(std::span<const std::string> initial = {}, Memory* memory = nullptr);
  StringTable(const StringTable&) = delete;
  StringTable& operator=(const StringTable&) = delete;

  int64_t intern(std::string_view text);
  int64_t join(int64_t first, int64_t second);
  const std::string& text(int64_t handle) const;  // Stays valid while others are added.
  int64_t size() const { return std::ssize(texts_); }
  void forget_added();

  Tensor to_handles(const Tensor& strings);
  Tensor to_strings(const Tensor& handles) const;

 private:
  template <typename Text>
  int64_t find_or_add(Text&& text);

  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, int64_t> handles_;
  int64_t initial_size_ = 0;
  std::optional<Memory::Claim> added_;
};

}  // namespace pliant
