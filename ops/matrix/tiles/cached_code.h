#pragma once

#include <atomic>
#include <memory>

#include "vm/platform/code_pages.h"

namespace pliant::matrix {

template <typename Function>
struct Code {
  Function function;
  std::unique_ptr<CodePages> pages;  // Null unless the function was generated.
};

// A function that is made at first use, and kept for the life of the process. It takes no lock, which a fork could
// leave held: threads that race each make the code, and one copy is kept.
template <typename Function>
class CachedCode {
 public:
  template <typename Make>
  Function get(const Make& make) {
    const Function known = function_.load(std::memory_order_acquire);
    return known != nullptr ? known : fill(make);
  }

 private:
  template <typename Make>
  [[gnu::noinline]] Function fill(Make make) {
    Code<Function> code = make();
    Function earlier = nullptr;
    if (!function_.compare_exchange_strong(earlier, code.function)) return earlier;
    pages_ = code.pages.release();
    return code.function;
  }

  std::atomic<Function> function_ = nullptr;
  const CodePages* pages_ = nullptr;
};

}  // namespace pliant::matrix
