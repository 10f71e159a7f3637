#pragma once

#include <atomic>

namespace pliant {

// Gives the calling thread a pointer of its own, for as long as this lives. A thread_local would not do: in a library
// that was loaded with dlopen, as plug-ins are, the loader locks and allocates when a thread first uses one.
class ThreadBinding {
 public:
  // The thread must have no other binding. Throws a limit error if hundreds of threads have one at this moment.
  explicit ThreadBinding(void* value);
  ThreadBinding(const ThreadBinding&) = delete;
  ThreadBinding& operator=(const ThreadBinding&) = delete;
  ~ThreadBinding() { thread_->store(nullptr, std::memory_order_release); }

  // Null if this thread has no binding.
  static void* current() { return has_been_used.load(std::memory_order_relaxed) ? find() : nullptr; }

 private:
  static void* find();

  static constinit inline std::atomic<bool> has_been_used = false;
  std::atomic<const void*>* thread_;
};

}  // namespace pliant
