#include "embed/ort/task_queue.h"

#include <thread>

namespace pliant::ort {

void TaskQueue::add(std::function<void()> task) {
  const std::shared_ptr<Tasks> tasks = tasks_;
  const std::scoped_lock lock(tasks->mutex);
  if (!tasks->has_thread) {
    std::thread([tasks] {
      while (const std::function<void()> next = take(*tasks)) next();
    }).detach();
    tasks->has_thread = true;
  }
  tasks->waiting.push_back(std::move(task));
}

// Gives none when the thread is to end.
std::function<void()> TaskQueue::take(Tasks& tasks) {
  const std::scoped_lock lock(tasks.mutex);
  tasks.has_thread = !tasks.waiting.empty();
  if (!tasks.has_thread) return nullptr;
  std::function<void()> task = std::move(tasks.waiting.front());
  tasks.waiting.pop_front();
  return task;
}

}  // namespace pliant::ort
