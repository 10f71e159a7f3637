#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "vm/link/link.h"

namespace pliant {

// What the user says about one input, in place of what the model declares.
struct InputShape {
  std::vector<Extent> shape;
  std::optional<DType> dtype;  // Where the model declares one, they must agree.
  bool is_ranked = true;       // If not, `shape` is ignored. That suits only a sequence or an optional.
};

struct ImportOptions {
  std::map<std::string, InputShape, std::less<>> shapes;  // By input name.
  std::vector<Library> libraries;    // What the model will be linked with, which tells the types that imports give.
  std::vector<std::string> exports;  // Functions of an ONNX model to compile on their own as well.
  bool as_onnx_runtime = false;      // Whether even the operands that a caller gives mean what they do in ONNX Runtime.
};

}  // namespace pliant
