#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace pliant {

// Lends memory for tensors, and lends it again once they are gone. malloc would give the pages of large outputs back to
// the system, and each step of a decoder would then spend a third of its time on faults for its new cache.
class Recycler {
 public:
  // Any thread may drop the result, also after the recycler has gone.
  std::shared_ptr<void> allocate(int64_t bytes);
  void forget_all();

 private:
  struct Buffer;

  std::vector<std::shared_ptr<Buffer>> buffers_;
  int64_t total_bytes_ = 0;
  size_t next_ = 0;  // Where the last search ended.
};

}  // namespace pliant
