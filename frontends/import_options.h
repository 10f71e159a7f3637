#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "vm/signature.h"

namespace pliant {

// What the user says about one input, in place of what the model declares.
struct InputShape {
  std::vector<Extent> shape;
  std::optional<DType> dtype;  // Where the model declares one, they must agree.
};

struct ImportOptions {
  std::map<std::string, InputShape, std::less<>> shapes;  // By input name.
};

}  // namespace pliant
