#pragma once

#include <optional>

#include "compiler/ir/ir.h"

namespace pliant {

// Whether `value` is a constant or a view of one with no symbol in it.
bool is_known(Value value);

// The size of the constant that a known value is, or is a view of.
int64_t stored_bytes(Value value);

// The result of a map, view, reshape, concat, pack or matmul that depends on constants alone, held like Node::tensor.
// Nothing for any other node, and for one that would fail or take long.
std::optional<Tensor> try_evaluate(Module& module, const Node& node);

// The elements of a value, of any size, that is computed from constants alone. Strings are handles.
Tensor known_tensor(Module& module, Value value);

}  // namespace pliant
