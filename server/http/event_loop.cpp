#include "server/http/event_loop.h"

#include <pthread.h>

#include <boost/asio/post.hpp>
#include <cstdio>

#include "server/http/connection.h"

namespace pliant::server {
namespace {

constexpr std::chrono::milliseconds kWatchInterval{250};

}  // namespace

EventLoop::EventLoop(Service& service, std::atomic<int64_t>& open) : service_(service), open_(open) {
  watch_deadlines();
  thread_ = std::thread(&EventLoop::run, this);
}

EventLoop::~EventLoop() {
  stop();
  // A request that is still arriving and its connection keep each other alive.
  for (const std::shared_ptr<Connection>& connection : connections_) connection->forget_request();
}

void EventLoop::stop() {
  context_.stop();
  if (thread_.joinable()) thread_.join();
}

void EventLoop::run() {
  pthread_setname_np(pthread_self(), "pliant-http");
  while (!context_.stopped()) {
    try {
      context_.run();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "a connection failed: %s\n", error.what());
    }
  }
}

void EventLoop::submit(std::shared_ptr<Job> job) {
  arrived_.push_back(std::move(job));
  if (arrived_.size() > 1) return;
  boost::asio::post(context_, [this] {
    service_.scheduler.submit(arrived_);
    arrived_.clear();
  });
}

void EventLoop::watch_deadlines() {
  timer_.expires_after(kWatchInterval);
  timer_.async_wait([this](boost::system::error_code) {
    watch_deadlines();
    const Clock::time_point now = Clock::now();
    std::vector<std::shared_ptr<Connection>> late;
    for (const std::shared_ptr<Connection>& connection : connections_)
      if (connection->deadline() < now) late.push_back(connection);
    for (const std::shared_ptr<Connection>& connection : late) connection->give_up();
  });
}

}  // namespace pliant::server
