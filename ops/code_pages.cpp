#include "ops/code_pages.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstring>
#include <system_error>

#include "vm/error.h"

namespace pliant {
namespace {

Error refusal(size_t size, int error) {
  return {ErrorCode::limit, "cannot map {} bytes of machine code: {}; PLIANT_ISA=portable runs without any", size,
          std::generic_category().message(error)};
}

}  // namespace

CodePages::CodePages(std::span<const uint8_t> code) : size_(code.size()) {
  if (code.empty()) return;
  void* pages = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw refusal(size_, errno);
  std::memcpy(pages, code.data(), size_);
  if (mprotect(pages, size_, PROT_READ | PROT_EXEC) != 0) {
    const int error = errno;
    munmap(pages, size_);
    throw refusal(size_, error);
  }
  start_ = static_cast<uint8_t*>(pages);
}

CodePages::~CodePages() {
  if (start_ != nullptr) munmap(start_, size_);
}

}  // namespace pliant
