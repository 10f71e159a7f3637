#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace pliant::server {

// Sizes are in bytes and times in seconds. docs/limits.md says what passing each one gives.
struct Limits {
  int64_t connections = 4096;
  int64_t queue = 4096;
  int64_t batch = 64;
  int64_t streams = 10'000;
  int64_t body = int64_t{64} << 20;
  int64_t buffered = int64_t{1} << 30;
  int64_t run_memory = int64_t{2} << 30;
  int64_t stream_memory = int64_t{1} << 30;
  double timeout = 60;
  double stream_idle = 60;
};

struct Options {
  std::string host = "127.0.0.1";
  int port = 8000;
  std::optional<int> grpc_port;
  std::optional<std::string> certificate_file, key_file;  // Both or neither.
  std::vector<std::string> token_files;
  bool is_behind_proxy = false;  // One that authenticates, so that no address needs a token.
  bool allows_model_control = false;
  std::optional<int> workers;
  int threads = 1;
  Limits limits;
};

}  // namespace pliant::server
