#pragma once

#include <map>
#include <string>
#include <vector>

#include "vm/kernel.h"
#include "vm/signature.h"
#include "vm/tensor.h"

namespace pliant {

// A frame's registers start with `integers`, then the addresses of the constants that `addresses` lists; bytecode
// cannot write those. Its objects start with the inputs.
struct Function {
  std::string name;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<int64_t> integers;
  std::vector<uint32_t> addresses;
  uint32_t register_count = 0;
  uint32_t object_count = 0;
  uint32_t block_count = 0;  // Blocks of planned memory; see `reserve` in vm/opcodes.h.
  std::vector<uint32_t> code;
};

// Ties an instruction to the source model.
struct Site {
  std::vector<uint32_t> sources;  // In Program::sources. A kernel's check number n belongs to sources[n].
  std::string message;            // For `check`: each "{}" stands for one of its values.
};

// All that an executable file holds, as plain data.
struct Program {
  std::vector<Function> functions;  // The first is the model.
  std::vector<Kernel> kernels;
  std::vector<Tensor> constants;  // Never of strings: those are i64 handles into `strings`.
  std::vector<std::string> strings;
  std::vector<Site> sites;
  std::vector<std::string> sources;  // Such as: node "encoder/add_1" (Add)
  std::map<std::string, std::string> metadata;
};

}  // namespace pliant
