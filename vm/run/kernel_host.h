#pragma once

#include <cstdint>

namespace pliant {

class Executable;
class Memory;

// What a library kernel may ask of the run that calls it.
struct KernelHost {
  // Makes a host that of this thread's kernels, for as long as it lives.
  class Entered {
   public:
    explicit Entered(const KernelHost& host);
    Entered(const Entered&) = delete;
    Entered& operator=(const Entered&) = delete;
    ~Entered();

   private:
    const KernelHost* outer_;
  };

  // Throws unless the run's memory limit has room for `count` items, which the kernel frees before it returns.
  static void require_scratch(int64_t count, int64_t item_bytes);
  // How many calls from the same place in the executable have asked this before, in all its runs.
  static int64_t count_call();
  static int64_t thread_count();

  const Executable& executable;
  Memory& memory;
  int threads = 1;
  uint32_t site = 0;  // Of the current call.
};

}  // namespace pliant
