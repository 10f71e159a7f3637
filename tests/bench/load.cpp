// The HTTP clients of served.py, all on one thread, which leaves the CPUs to the server.
//
//   pliant_load PORT SECONDS PERIOD < scripts > latencies
//
// Each client has a connection to the loopback address, and repeats its script: requests, each with the bytes that its
// response must end with. With a PERIOD of 0 it asks again at once. Otherwise a request is due every PERIOD seconds,
// and its latency counts from then, even if the client is behind. Counts are of 64 bits, and latencies are doubles.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <queue>
#include <random>
#include <string>
#include <vector>

namespace {

void require(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "pliant_load: expected %s\n", what);
  std::exit(1);
}

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

size_t read_count() {
  uint64_t count = 0;
  require(std::fread(&count, sizeof(count), 1, stdin) == 1, "a count");
  return count;
}

std::string read_bytes() {
  std::string bytes(read_count(), '\0');
  require(std::fread(bytes.data(), 1, bytes.size(), stdin) == bytes.size(), "as many bytes as their count");
  return bytes;
}

struct Client {
  struct Step {
    std::string request = read_bytes(), ending = read_bytes();
  };

  void connect_to(int port) {
    const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int yes = 1;
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof(yes));
    require(connect(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0, "a server");
  }

  void ask() const {
    const std::string& request = script[next].request;
    require(send(descriptor, request.data(), request.size(), MSG_NOSIGNAL) == std::ssize(request), "to send a request");
  }

  // Gives whether the response is complete.
  bool receive() {
    static std::array<char, 1 << 16> piece;
    const ssize_t size = recv(descriptor, piece.data(), piece.size(), 0);
    require(size > 0, "a response");
    response.append(piece.data(), size);
    constexpr std::string_view kLength = "Content-Length: ";
    const size_t head = response.find("\r\n\r\n");
    if (head == response.npos) return false;
    const size_t length = std::strtoul(response.c_str() + response.find(kLength) + kLength.size(), nullptr, 10);
    if (response.size() < head + 4 + length) return false;
    require(response.starts_with("HTTP/1.1 200"), ("status 200, found " + response.substr(0, 400)).c_str());
    require(response.ends_with(script[next].ending), "the result that the request has alone");
    response.clear();
    next = (next + 1) % script.size();
    return true;
  }

  std::vector<Step> script = std::vector<Step>(read_count());
  int descriptor = socket(AF_INET, SOCK_STREAM, 0);
  size_t next = 0;
  double due = 0;
  std::string response;
};

}  // namespace

int main(int argc, char** argv) {
  require(argc == 4, "PORT SECONDS PERIOD");
  const double seconds = std::strtod(argv[2], nullptr), period = std::strtod(argv[3], nullptr);
  std::vector<Client> clients(read_count());
  const int events = epoll_create1(0);
  for (Client& client : clients) {
    client.connect_to(static_cast<int>(std::strtol(argv[1], nullptr, 10)));
    epoll_event event{.events = EPOLLIN, .data = {.ptr = &client}};
    epoll_ctl(events, EPOLL_CTL_ADD, client.descriptor, &event);
  }

  const auto is_later = [](const Client* a, const Client* b) { return a->due > b->due; };
  std::priority_queue<Client*, std::vector<Client*>, decltype(is_later)> resting;
  std::mt19937 random;
  const double start = now();
  for (Client& client : clients) {
    client.due = start + std::uniform_real_distribution()(random) * period;
    resting.push(&client);
  }

  std::vector<double> latencies;
  for (size_t active = clients.size(); active > 0;) {
    for (; !resting.empty() && resting.top()->due <= now(); resting.pop()) resting.top()->ask();
    const double pause = resting.empty() ? 1 : std::max(0.0, resting.top()->due - now());
    const timespec timeout{static_cast<time_t>(pause), static_cast<long>(std::fmod(pause, 1) * 1e9)};
    pollfd any{.fd = events, .events = POLLIN};
    if (ppoll(&any, 1, &timeout, nullptr) <= 0) continue;
    std::array<epoll_event, 64> ready;
    for (int i = 0, count = epoll_wait(events, ready.data(), ready.size(), 0); i < count; ++i) {
      Client& client = *static_cast<Client*>(ready[i].data.ptr);
      if (!client.receive()) continue;
      const double time = now();
      latencies.push_back(time - client.due);
      client.due = period > 0 ? client.due + period : time;
      if (client.due < start + seconds)
        resting.push(&client);
      else
        --active;
    }
  }
  latencies.push_back(now() - start);  // The last number is the time of all.
  require(std::fwrite(latencies.data(), sizeof(double), latencies.size(), stdout) == latencies.size(), "to write");
}
