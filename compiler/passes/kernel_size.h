#pragma once

#include <algorithm>

#include "compiler/ir/ir.h"

namespace pliant {

// What a kernel asks of registers, argument slots and compile time. Inlining and fusion stop at the limits.
struct KernelSize {
  int64_t steps = 0;
  int64_t arguments = 0;  // An upper bound.

  static KernelSize of(const Node& map) {
    return of(map.body[0]) + KernelSize{0, 1 + 2 * symbolic_sizes(map.result())};
  }

  static KernelSize of(const Expr& body) {
    KernelSize size;
    Values loaded;
    for_each_node(body, [&](const Expr& part) {
      size.steps += !part->operands.empty();
      if (!is_load(part)) return;
      size.arguments += 1;
      if (std::ranges::find(loaded, part->tensor) == loaded.end())
        size.arguments += symbolic_sizes(loaded.emplace_back(part->tensor));
    });
    return size;
  }

  KernelSize operator+(const KernelSize& other) const { return {steps + other.steps, arguments + other.arguments}; }
  bool is_within_limits() const { return steps <= 200 && arguments <= 96; }

 private:
  static int64_t symbolic_sizes(Value tensor) {
    int64_t count = 0;
    for (const Dim& size : tensor.shape()) count += !size.is_constant();
    return count;
  }
};

}  // namespace pliant
