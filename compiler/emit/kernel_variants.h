#pragma once

#include <set>
#include <unordered_map>

#include "compiler/lowering/kernel_call.h"

namespace pliant {

// An unrolled graph may have another constant in each step, and so a kernel to generate for each. Of the kernels that
// differ only in floating-point constants, all but the first few take those as arguments, and so are one.
class KernelVariants {
 public:
  KernelCall limited(KernelCall call, size_t most_arguments);

 private:
  std::unordered_map<std::string, std::set<std::vector<int64_t>>> constants_by_form_;
};

}  // namespace pliant
