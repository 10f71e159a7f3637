#pragma once

#include <onnxruntime_c_api.h>

namespace pliant::ort {

void add_string_entries(OrtApi& api);

}  // namespace pliant::ort
