#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace pliant {

// A copy of machine code in pages of its own, which are never writable and executable at once.
class CodePages {
 public:
  // For the gaps between functions: an instruction that traps.
#ifdef __x86_64__
  static constexpr uint8_t kPadding = 0xcc;
#else
  static constexpr uint8_t kPadding = 0;
#endif

  // Throws a limit error if the system refuses the memory, or refuses to make it executable.
  explicit CodePages(std::span<const uint8_t> code);
  CodePages(const CodePages&) = delete;
  CodePages& operator=(const CodePages&) = delete;
  ~CodePages();

  template <typename Function>
  Function entry(size_t offset = 0) const {
    return reinterpret_cast<Function>(start_ + offset);
  }

  // With PLIANT_PERF_MAP=1 in the environment, tells `perf` the name of the code from `offset` on.
  void name_for_profiler(std::string_view name, size_t offset = 0, std::optional<size_t> size = {}) const;

 private:
  uint8_t* start_ = nullptr;
  size_t size_;
};

}  // namespace pliant
