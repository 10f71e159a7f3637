// A server that embeds Pliant: its threads share one model and one pool, and each has a context.
//
//   threaded_server model.pliant 9000
//   echo 0.5 1 2 0 | nc -N 127.0.0.1 9000
//
// A request is a connection that sends rows of numbers, for a model whose input is f32[rows, width]. The answer is the
// first output, or an error. SIGINT or SIGTERM cancels the runs in flight and stops the server.
#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <iostream>
#include <iterator>
#include <pliant.hpp>
#include <sstream>
#include <system_error>
#include <thread>

namespace {

constexpr int kWorkers = 4;
constexpr int64_t kMemoryLimit = 256 << 20;
constexpr size_t kMaxRequestBytes = 1 << 20;
constexpr std::chrono::seconds kTimeLimit{5};

int checked(int result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

int listen_on_loopback(uint16_t port) {
  const int listener = checked(socket(AF_INET, SOCK_STREAM, 0), "socket");
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t size = sizeof(address);
  checked(bind(listener, reinterpret_cast<sockaddr*>(&address), size), "bind");
  checked(listen(listener, SOMAXCONN), "listen");
  checked(getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size), "getsockname");
  std::cout << "listening on port " << ntohs(address.sin_port) << '\n' << std::flush;
  return listener;
}

std::vector<float> receive_numbers(int connection) {
  const timeval patience{kTimeLimit.count(), 0};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    checked(setsockopt(connection, SOL_SOCKET, option, &patience, sizeof(patience)), "setsockopt");
  std::string request;
  char piece[4096];
  while (const int size = checked(static_cast<int>(recv(connection, piece, sizeof(piece), 0)), "recv"))
    if (request.append(piece, size).size() > kMaxRequestBytes) throw std::runtime_error("the request is too long");

  std::istringstream text(request);
  std::vector<float> numbers;
  while (!(text >> std::ws).eof())
    if (!(text >> numbers.emplace_back())) throw std::runtime_error("expected only numbers");
  return numbers;
}

std::string answer(pliant::Context& context, const std::vector<float>& numbers, int64_t width) {
  const auto count = static_cast<int64_t>(numbers.size());
  if (count % width != 0) throw std::runtime_error("expected rows of " + std::to_string(width) + " numbers");
  const pliant::Tensor output = context.run({{numbers.data(), {count / width, width}}}).at(0);
  std::ostringstream text;
  std::copy_n(output.data<float>(), output.size(), std::ostream_iterator<float>(text, " "));
  return text.str();
}

void work(int listener, pliant::Context context, int64_t width) {
  for (;;) {
    const int connection = accept(listener, nullptr, nullptr);
    if (connection < 0 && errno == EINVAL) return;  // The listener has been shut down.
    if (connection < 0) continue;
    std::string reply;
    try {
      reply = answer(context, receive_numbers(connection), width);
    } catch (const std::exception& error) {
      reply = std::string("error: ") + error.what();
    }
    reply += '\n';
    send(connection, reply.data(), reply.size(), MSG_NOSIGNAL);
    close(connection);
  }
}

void serve(const pliant::Model& model, uint16_t port) {
  const std::vector<pliant::Port> inputs = model.inputs();
  if (inputs.empty() || !inputs[0].shape || inputs[0].shape->size() != 2 || inputs[0].shape->back().size < 1)
    throw std::runtime_error("the model's input must be a matrix of a fixed width");

  // Threads inherit this, so only sigwait sees the signals.
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGINT);
  sigaddset(&stop, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);

  const int listener = listen_on_loopback(port);
  const pliant::Pool pool;
  pliant::Cancellation stopping;
  std::vector<std::thread> workers(kWorkers);
  for (std::thread& worker : workers) {
    pliant::Context context(model, pool, kMemoryLimit);
    context.set_timeout(kTimeLimit);
    context.set_cancellation(stopping);
    worker = std::thread(work, listener, std::move(context), inputs[0].shape->back().size);
  }

  int received = 0;
  sigwait(&stop, &received);
  stopping.cancel();
  shutdown(listener, SHUT_RDWR);
  for (std::thread& worker : workers) worker.join();
  close(listener);
}

}  // namespace

int main(int argc, char** argv) try {
  int port = -1;
  if (argc != 3 || !(std::istringstream(argv[2]) >> port) || port < 0 || port > UINT16_MAX) {
    std::cerr << "usage: " << argv[0] << " MODEL.pliant PORT, where port 0 is any free one\n";
    return 2;
  }
  serve(pliant::Model(argv[1]), static_cast<uint16_t>(port));
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
