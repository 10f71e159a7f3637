#pragma once

#include <onnxruntime_c_api.h>

#include "embed/ort/task_queue.h"
#include "session/session.h"

namespace pliant::ort {

// A session, with its ports as ONNX Runtime lists them.
struct OpenModel {
  OpenModel(ModelSource source, SessionOptions options);

  // The error lists the real outputs.
  size_t find_output(std::string_view name) const;

  Session session;
  std::vector<Port> required_inputs, overridable_inputs, outputs;
};

void add_session_entries(OrtApi& api);

}  // namespace pliant::ort

struct OrtSession {
  std::shared_ptr<pliant::ort::OpenModel> model;  // Bindings and asynchronous runs share it.
  pliant::ort::TaskQueue asynchronous_runs;
};
