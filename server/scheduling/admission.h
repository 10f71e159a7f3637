#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "server/core/clock.h"
#include "server/core/options.h"

namespace pliant::server {

// Bounds the requests that the server holds, and their bodies.
class Admission {
 public:
  // One request's place, from before its body is read until its response is sent.
  class Place {
   public:
    // Throws a refusal if there is none for a body of `bytes`.
    Place(Admission& admission, int64_t bytes);
    Place(const Place&) = delete;
    Place& operator=(const Place&) = delete;
    ~Place();

    // For a body whose size was not known. Throws a refusal if that is too much.
    void resize(int64_t bytes);

   private:
    Admission& admission_;
    int64_t bytes_;
  };

  Admission(int workers, const Limits& limits) : workers_(workers), limits_(limits) {}

  // Refuses all later requests, and waits for the others. Gives whether they were done by `deadline`.
  bool drain(Clock::time_point deadline);
  // Throws a refusal once it drains.
  void expect_open() const;
  int64_t held() const;

 private:
  void add_bytes(int64_t bytes);

  const int64_t workers_;
  const Limits limits_;
  mutable std::mutex mutex_;
  std::condition_variable emptied_;
  int64_t held_ = 0;
  int64_t bytes_ = 0;
  std::atomic<bool> is_draining_ = false;
};

}  // namespace pliant::server
