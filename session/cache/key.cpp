#include "session/cache/key.h"

#include <fmt/ranges.h>

#include "serialize/executable_file.h"

// Each struct is taken apart by a structured binding, which stops compiling when the struct gains a field. Every text
// is quoted, so none can pass for another part.
namespace pliant {
namespace {

std::string key_text(const InputShape& given) {
  const auto& [shape, dtype, is_ranked] = given;
  std::string text = fmt::format("{} {}", dtype ? info(*dtype).name : "declared", is_ranked);
  for (const auto& [size, name] : shape) text += fmt::format(" {} {:?}", size, name);
  return text;
}

// The compiler sees only the functions of a library, and not its weights.
std::string key_text(const Library& library) {
  const auto& [name, program] = library;
  const std::string functions = program_to_bytes({.functions = program.functions});
  return fmt::format("{:?} {} {}", name, functions.size(), functions);
}

std::string key_text(const ImportOptions& options) {
  const auto& [shapes, libraries, exports, as_onnx_runtime] = options;
  std::string text = fmt::format("exports {}\nas ONNX Runtime {}\n", exports, as_onnx_runtime);
  for (const auto& [name, shape] : shapes) text += fmt::format("shape {:?} {}\n", name, key_text(shape));
  for (const Library& library : libraries) text += fmt::format("library {}\n", key_text(library));
  return text;
}

std::string key_text(const WeightOptions& options) {
  const auto& [type, left_out, is_switchable] = options;
  return fmt::format("weights {} {} {}\n", type ? info(*type).name : "declared", left_out, is_switchable);
}

}  // namespace

std::string key_text(const CompileOptions& options) {
  const auto& [import, targets, optimize, skipped_passes, stateful, states, weights] = options;
  std::string text = key_text(import) + key_text(weights);
  text += fmt::format("optimize {}\nskip {}\nstateful {}\n", optimize, skipped_passes, stateful);
  for (const auto& [output, input] : states) text += fmt::format("state {:?} {:?}\n", output, input);
  for (const auto& [architecture, features] : targets)
    text += fmt::format("target {} {}\n", static_cast<int>(architecture), features);
  return text;
}

}  // namespace pliant
