#include "server/core/endpoint.h"

#include <netdb.h>

#include <array>
#include <cstring>
#include <fstream>

#include "vm/core/error.h"

namespace pliant::server {
namespace {

constexpr size_t kLongestPemFile = 1 << 20;

bool is_loopback_address(const sockaddr& address) {
  if (address.sa_family == AF_INET)
    return ntohl(reinterpret_cast<const sockaddr_in&>(address).sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
  const in6_addr& wide = reinterpret_cast<const sockaddr_in6&>(address).sin6_addr;
  return address.sa_family == AF_INET6 &&
         (IN6_IS_ADDR_LOOPBACK(&wide) || (IN6_IS_ADDR_V4MAPPED(&wide) && wide.s6_addr[12] == IN_LOOPBACKNET));
}

}  // namespace

Endpoint::Endpoint(const Options& options) {
  if (options.host.empty()) throw Error(ErrorCode::usage, "--host: expected an address, found nothing");
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int failure = getaddrinfo(options.host.c_str(), "0", &wanted, &first))
    throw Error(ErrorCode::file, "cannot listen on {}: {}", options.host, gai_strerror(failure));
  const addrinfo* chosen = first;
  for (const addrinfo* each = first; each; each = each->ai_next) {
    is_loopback &= is_loopback_address(*each->ai_addr);
    // Containers often name ::1 as localhost, and yet have no IPv6.
    if (each->ai_family == AF_INET && chosen->ai_family != AF_INET) chosen = each;
  }
  std::array<char, NI_MAXHOST> numbers{};
  getnameinfo(chosen->ai_addr, chosen->ai_addrlen, numbers.data(), numbers.size(), nullptr, 0, NI_NUMERICHOST);
  freeaddrinfo(first);
  address = numbers.data();
  if (options.certificate_file)
    identity = {read_secret(*options.certificate_file, kLongestPemFile),
                read_secret(*options.key_file, kLongestPemFile)};
}

std::string authority(const std::string& host, int port) {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

std::string read_secret(const std::string& path, size_t limit) {
  std::ifstream file(path, std::ios::binary);
  std::string text(limit, '\0');
  const size_t size = file.read(text.data(), std::ssize(text)).gcount();
  if (!file.is_open() || file.bad()) throw Error(ErrorCode::file, "cannot read {}: {}", path, std::strerror(errno));
  return text.substr(0, size);
}

}  // namespace pliant::server
