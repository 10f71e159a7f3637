#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <string_view>

namespace pliant {

// How far a compile has come.
struct Progress {
  std::string_view stage;  // Such as "generating kernels". It is a literal.
  size_t done = 0;
  size_t total = 0;  // 0 for a stage that does not count its work.
  std::chrono::duration<double> elapsed{};
  bool is_over = false;  // The last report, whether the compile succeeded or not.
};

// Called on the compiling thread about ten times a second, so never during a quick compile. It stops the compile by
// throwing anything but an Error, which a front end would take for a fault of the model.
using ProgressCallback = std::function<void(const Progress&)>;

}  // namespace pliant
