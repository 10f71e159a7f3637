#include "vm/platform/code_pages.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <system_error>
#include <tuple>

#include "vm/core/error.h"
#include "vm/core/made_once.h"

namespace pliant {
namespace {

Error refusal(size_t size, int error) {
  return {ErrorCode::limit, "cannot map {} bytes of machine code: {}; PLIANT_ISA=portable runs without any", size,
          std::generic_category().message(error)};
}

bool wants_perf_map() {
  const char* setting = std::getenv("PLIANT_PERF_MAP");
  return setting != nullptr && std::string_view(setting) == "1";
}

}  // namespace

CodePages::CodePages(std::span<const uint8_t> code) : size_(code.size()) {
  if (code.empty()) return;
  void* pages = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw refusal(size_, errno);
  std::memcpy(pages, code.data(), size_);
  // On Arm, no core's instruction cache follows stores by itself.
  __builtin___clear_cache(static_cast<char*>(pages), static_cast<char*>(pages) + size_);
  if (mprotect(pages, size_, PROT_READ | PROT_EXEC) != 0) {
    const int error = errno;
    munmap(pages, size_);
    throw refusal(size_, error);
  }
  start_ = static_cast<uint8_t*>(pages);
}

void CodePages::name_for_profiler(std::string_view name, size_t offset, std::optional<size_t> size) const {
  if (!made_once<wants_perf_map>()) return;
  // perf looks in this one place, which other users can write to as well.
  const int map = open(fmt::format("/tmp/perf-{}.map", getpid()).c_str(),
                       O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (map < 0) return;
  const std::string line =
      fmt::format("{:x} {:x} pliant {}\n", entry<uintptr_t>(offset), size.value_or(size_ - offset), name);
  std::ignore = write(map, line.data(), line.size());
  close(map);
}

CodePages::~CodePages() {
  if (start_ != nullptr) munmap(start_, size_);
}

}  // namespace pliant
