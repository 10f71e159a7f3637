#pragma once

#include <onnx/onnx_pb.h>

#include "session/interface/source_model.h"

namespace pliant::onnx_import {

// Parses the file. External data stays where it is.
onnx::ModelProto load_model_proto(const SourceModel& source);

// The default domain has two spellings. This gives the empty one.
inline std::string_view plain_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

}  // namespace pliant::onnx_import
