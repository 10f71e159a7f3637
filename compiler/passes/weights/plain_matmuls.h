#pragma once

#include "compiler/passes/weights/constant_values.h"

namespace pliant {

// Whether constant matrices [batch..., k, n] are worth the change.
using WantsMatrices = std::function<bool(const ConstantValues& constants, Value matrices)>;

// Weights stay narrow only as one matrix on the right of a matmul. This brings those on the left, and batches of them,
// into that form.
void make_matmuls_plain(Module& module, const WantsMatrices& is_wanted);

}  // namespace pliant
