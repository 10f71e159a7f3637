#pragma once

#include <filesystem>

namespace pliant::tools {

// A float is right if |actual - expected| <= absolute + relative * |expected|. ONNX's own runner has an absolute
// tolerance of 1e-7, which is below the rounding of an f32 sum whose terms cancel.
struct Tolerance {
  double relative = 1e-3;
  double absolute = 1e-5;
};

// The default, with "rtol" and "atol" from the folder's data.json if it has one.
Tolerance tolerance_for(const std::filesystem::path& test_folder);

}  // namespace pliant::tools
