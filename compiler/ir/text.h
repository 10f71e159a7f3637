#pragma once

#include <limits>
#include <string>
#include <string_view>

#include "compiler/ir/ir.h"

// The IR as text (.pir).
namespace pliant {

struct PrintOptions {
  // Constants with more elements are left out, and then the text does not parse back.
  int64_t max_elements = std::numeric_limits<int64_t>::max();
  bool sources = true;
};

std::string print(const Module& module, const PrintOptions& options = {});

// Fills an empty module with exactly the nodes written, and verifies it. Errors give the line and column.
void parse(std::string_view text, Module& module);

}  // namespace pliant
