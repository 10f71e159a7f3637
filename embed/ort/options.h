#pragma once

#include <atomic>

#include "embed/ort/key_values.h"
#include "session/options.h"
#include "session/source/model_source.h"

struct OrtEnv {
  std::optional<pliant::ContextOptions> shared_threads;
};

struct OrtSessionOptions {
  int threads = 0;  // Or as many as there are CPUs.
  bool has_own_threads = true;
  std::map<std::string, int64_t> fixed_sizes;
  pliant::ModelSource::ExternalBytes external_data;
  pliant::ort::TextMap entries;
};

struct OrtRunOptions {
  std::atomic<bool> terminate = false;
  // The rest is only kept to be read back.
  int log_verbosity = 0;
  int log_severity = -1;
  std::string tag;
  pliant::ort::TextMap entries;
};

namespace pliant::ort {

// Throws for an option that would change results and is not honoured.
SessionOptions to_session_options(const OrtEnv& environment, const OrtSessionOptions& options);

void add_option_entries(OrtApi& api);

}  // namespace pliant::ort
