#include "vm/platform/thread_binding.h"

#include <pthread.h>

#include <cstdint>

#include "vm/core/error.h"

namespace pliant {
namespace {

constexpr int kBucketBits = 8, kThreadsInBucket = 8;

// Only the thread that holds a place uses its value.
struct alignas(64) Bucket {
  std::atomic<const void*> threads[kThreadsInBucket];
  void* values[kThreadsInBucket];
};

constinit Bucket buckets[1 << kBucketBits]{};

Bucket& bucket_of(const void* thread) {
  return buckets[reinterpret_cast<uintptr_t>(thread) * 0x9e3779b97f4a7c15 >> (64 - kBucketBits)];
}

// The threads of a child take the addresses of those that it did not inherit.
[[maybe_unused]] const int forgets_at_fork = pthread_atfork(nullptr, nullptr, [] {
  for (Bucket& bucket : buckets)
    for (std::atomic<const void*>& thread : bucket.threads)
      if (thread.load(std::memory_order_relaxed)) thread = nullptr;
});

}  // namespace

ThreadBinding::ThreadBinding(void* value) {
  if (!has_been_used.load(std::memory_order_relaxed)) {
    // Writing to each page now saves later threads a fault.
    for (Bucket& bucket : buckets) {
      const void* nobody = nullptr;
      bucket.threads[0].compare_exchange_strong(nobody, nullptr);
    }
    has_been_used = true;
  }
  const void* const self = __builtin_thread_pointer();
  Bucket& bucket = bucket_of(self);
  for (int i = 0; i < kThreadsInBucket; ++i) {
    const void* nobody = nullptr;
    if (!bucket.threads[i].compare_exchange_strong(nobody, self, std::memory_order_acquire)) continue;
    bucket.values[i] = value;
    thread_ = &bucket.threads[i];
    return;
  }
  throw Error(ErrorCode::limit, "too many threads are running prepared streams at once");
}

void* ThreadBinding::find() {
  const void* const self = __builtin_thread_pointer();
  const Bucket& bucket = bucket_of(self);
  for (int i = 0; i < kThreadsInBucket; ++i)
    if (bucket.threads[i].load(std::memory_order_relaxed) == self) return bucket.values[i];
  return nullptr;
}

}  // namespace pliant
