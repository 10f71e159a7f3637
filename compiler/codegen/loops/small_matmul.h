#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "compiler/codegen/function.h"
#include "compiler/codegen/vector_style.h"

// Matmuls by small matrices of a fixed size, and the packing of those, as part of a loop's code. Each sum takes its
// terms in the order of the runtime's kernels, so it has their bits.
namespace pliant::codegen {

// Nothing unless emit_small_matmul can stand for a call of the named kernel with these known arguments. Otherwise the
// highest cost at which it is the quicker.
std::optional<int64_t> small_matmul_limit(std::string_view kernel, std::span<const std::optional<int64_t>> known);

void emit_small_matmul(std::string_view kernel, Values arguments, VectorStyle style);

}  // namespace pliant::codegen
