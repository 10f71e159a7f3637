#include "compiler/emit/memory_formula.h"

#include <fmt/format.h>

#include <algorithm>

namespace pliant {
namespace {

constexpr int64_t kLongestFormula = 1000;  // In atoms.

}  // namespace

std::string memory_formula(const IrFunction& function, const MemoryPlan& plan) {
  Dim bytes = 0;
  for (const MemoryPlan::Block& block : plan.blocks()) {
    bytes = bytes + block.bytes;
    if (bytes.weight() > kLongestFormula) return {};
  }
  // What is read from the data is a valid size by the time that memory is reserved, so its clamps are only noise.
  std::unordered_map<const Atom*, Dim> sizes;
  for (const Atom* leaf : bytes.leaves())
    if (leaf->range.low < 0) sizes[leaf] = bytes.table()->size_symbol(leaf->name);
  bytes = substitute(bytes, [&](const Atom& leaf) { return sizes.contains(&leaf) ? sizes[&leaf] : leaf.self; });
  return to_string(bytes, [&](const Atom& symbol) -> std::string {
    if (!symbol.name.empty()) return symbol.name;
    for (size_t i = 0; i < function.input_names.size(); ++i) {
      const Dims& shape = function.body->parameters[i].type().shape;
      if (const auto axis = std::ranges::find(shape, symbol.self); axis != shape.end())
        return fmt::format("{}:{}", function.input_names[i], axis - shape.begin());
    }
    return "?";
  });
}

}  // namespace pliant
