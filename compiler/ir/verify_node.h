#pragma once

#include <utility>

#include "compiler/ir/ir.h"
#include "vm/core/error.h"

// The parts of `verify` that look at one node. They take for granted that its values exist and have sound types.
namespace pliant::verification {

template <typename... Args>
void require(bool condition, fmt::format_string<Args...> message, Args&&... args) {
  if (!condition) throw Error(ErrorCode::model, message, std::forward<Args>(args)...);
}

// The numbers and types of the operands and results, and of what crosses the edges of its regions.
void verify_types(const Module& module, const Node& node);

void verify_call(const Module& module, const Node& call, const IrFunction& callee);

// For a map, a view or an update.
void verify_body(const Node& node);

}  // namespace pliant::verification
