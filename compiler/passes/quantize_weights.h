#pragma once

#include <span>

#include "compiler/ir/ir.h"

namespace pliant {

// Rounds the weights of matmuls, convolutions and embedding tables to `type`, which is i8, i4, f16 or bf16, and writes
// them in the forms that later passes keep narrow. It changes results, so it is not one of those passes.
// docs/quantization.md says which layers it takes, and how `left_out` names them.
//
// With `is_switchable`, each layer keeps its original too. Every function gets a last input, a vector of bools that
// says which layers run quantized. The module's metadata is then the layers' names, by their positions in that vector.
void quantize_weights(Module& module, DType type, std::span<const std::string> left_out, bool is_switchable);

}  // namespace pliant
