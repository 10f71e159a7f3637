#pragma once

#include "compiler/codegen/value.h"
#include "vm/program/kernel_description.h"

namespace pliant::codegen {

// Arithmetic or a conversion, with a result of `type`. Operands may be any mix of scalars and vectors.
Value emit_arithmetic(Operation operation, DType type, std::span<const Value> operands);

// What a reduction gives for an empty loop, as `lanes` lanes in the function that `neighbor` belongs to.
Value reduction_identity(const Step& reduction, Value neighbor, int lanes);
Value reduction_combine(const Step& reduction, Value a, Value b);

}  // namespace pliant::codegen
