#pragma once

#include <cstdint>

namespace pliant::matrix {

// A packed [k, n] matrix is the dense array [ceil(n / kPanelWidth), k, kPanelWidth], with zeros past column n.
// It is the same for every CPU, and saved executables rely on it.
inline constexpr int64_t kPanelWidth = 16;

}  // namespace pliant::matrix
