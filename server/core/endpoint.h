#pragma once

#include <optional>
#include <string>

#include "server/core/options.h"

namespace pliant::server {

// A certificate chain and its private key, as PEM text.
struct Identity {
  std::string certificate, key;
};

// Where the server listens, and how. Both ports use it.
struct Endpoint {
  // Throws a file error if the host stands for no address, or a file cannot be read.
  explicit Endpoint(const Options& options);

  std::string address;      // In numbers, so that both ports get the one that was checked.
  bool is_loopback = true;  // Whether all that the host stands for are.
  std::optional<Identity> identity;
};

// HOST:PORT, with brackets around an address of IPv6.
std::string authority(const std::string& host, int port);

// Up to `limit` bytes from the start of a file. Unlike read_file it takes a pipe, through which secrets often come.
std::string read_secret(const std::string& path, size_t limit);

}  // namespace pliant::server
