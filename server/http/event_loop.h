#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <thread>
#include <unordered_set>

#include "server/service/service.h"

namespace pliant::server {

class Connection;

// A thread that serves any number of connections. Other threads only post to it.
class EventLoop {
 public:
  // `open` counts the connections of all loops.
  EventLoop(Service& service, std::atomic<int64_t>& open);
  ~EventLoop();

  boost::asio::io_context& context() { return context_; }
  Service& service() const { return service_; }
  // Ends the thread, whatever its connections are doing.
  void stop();

  void add(const std::shared_ptr<Connection>& connection) { connections_.insert(connection); }
  void remove(const std::shared_ptr<Connection>& connection) { open_ -= connections_.erase(connection); }
  // Passes it on together with the other jobs that have already arrived, so that a worker is woken once for all.
  void submit(std::shared_ptr<Job> job);

 private:
  void run();
  void watch_deadlines();

  Service& service_;
  std::atomic<int64_t>& open_;
  boost::asio::io_context context_{1};
  boost::asio::steady_timer timer_{context_};  // One for all connections, since setting one takes a system call.
  std::unordered_set<std::shared_ptr<Connection>> connections_;
  std::vector<std::shared_ptr<Job>> arrived_;
  std::thread thread_;
};

}  // namespace pliant::server
