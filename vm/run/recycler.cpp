#include "vm/run/recycler.h"

#include <atomic>
#include <bit>

#include "vm/core/tensor.h"
#include "vm/run/thread_state.h"

namespace pliant {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr int64_t kLargestRecycled = 0;  // Recycling would hide an overrun.
#else
constexpr int64_t kLargestRecycled = 32 << 20;
#endif
constexpr int64_t kSmallestRecycled = 16 << 10, kMostRecycledBytes = 256 << 20;
constexpr size_t kMostBuffers = 1024;

// At most an eighth more, so that a size that creeps up seldom needs new buffers.
int64_t with_room_to_grow(int64_t bytes) {
  const auto unit = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 8);
  return (bytes + unit - 1) / unit * unit;
}

}  // namespace

struct Recycler::Buffer {
  explicit Buffer(int64_t size) : memory(allocate_bytes(size)), bytes(size) {}

  const std::shared_ptr<void> memory;
  const int64_t bytes;
  std::atomic<bool> is_lent = false;
};

std::shared_ptr<void> Recycler::allocate(int64_t bytes) {
  if (bytes < kSmallestRecycled || bytes > kLargestRecycled || RealTimeState::current()) return allocate_bytes(bytes);
  bytes = with_room_to_grow(bytes);
  const auto lend = [](const std::shared_ptr<Buffer>& buffer) {
    buffer->is_lent = true;
    return std::shared_ptr<void>(buffer->memory.get(), [buffer](void*) { buffer->is_lent = false; });
  };
  for (size_t left = buffers_.size(); left > 0; --left) {
    if (++next_ >= buffers_.size()) next_ = 0;
    if (buffers_[next_]->bytes == bytes && !buffers_[next_]->is_lent) return lend(buffers_[next_]);
  }
  // So it never holds more than was in use at one time.
  std::erase_if(buffers_, [&](const std::shared_ptr<Buffer>& buffer) {
    const bool is_idle = !buffer->is_lent;
    total_bytes_ -= is_idle ? buffer->bytes : 0;
    return is_idle;
  });
  if (buffers_.size() == kMostBuffers || total_bytes_ + bytes > kMostRecycledBytes) return allocate_bytes(bytes);
  const std::shared_ptr<Buffer>& added = buffers_.emplace_back(std::make_shared<Buffer>(bytes));
  total_bytes_ += bytes;
  return lend(added);
}

void Recycler::forget_all() {
  buffers_.clear();
  total_bytes_ = 0;
}

}  // namespace pliant
