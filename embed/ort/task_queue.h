#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>

namespace pliant::ort {

// Does tasks in order, on a thread that lives while there are any. They are done even if the queue is destroyed first,
// which one of them may do.
class TaskQueue {
 public:
  // `task` must not throw.
  void add(std::function<void()> task);

 private:
  struct Tasks {
    std::mutex mutex;
    std::deque<std::function<void()>> waiting;
    bool has_thread = false;
  };

  static std::function<void()> take(Tasks& tasks);

  std::shared_ptr<Tasks> tasks_ = std::make_shared<Tasks>();
};

}  // namespace pliant::ort
