#pragma once

#include "server/protocol/model_config.pb.h"

namespace pliant::server {

struct ConfigFile {
  wire::ModelConfig config;
  std::vector<std::string> without_effect;  // The fields that only tune Triton, and so change no result.
};

// Reads the text of a config.pbtxt. Throws an error that names every other field that the server does not honour.
ConfigFile parse_config_file(std::string_view text);

}  // namespace pliant::server
