#pragma once

#include <span>

#include "compiler/passes/weights/constant_values.h"

namespace pliant {

// One tensor of weights, with the nodes that compute with it.
struct WeightLayer {
  Value weights;             // Matrices [batch..., k, n], or a table [rows, width].
  Node* pack = nullptr;      // Null for a table.
  std::vector<Node*> users;  // The matmuls and convolutions, or the maps and views that look up rows.
  std::string name;
  std::vector<std::string> aliases;  // All that it answers to.
};

// In the order of their first use. A layer is named after its first user's source, with "#1", "#2" and so on if that
// source has several.
std::vector<WeightLayer> find_layers(const Module& module, const ConstantValues& constants);

// A name may end with `*`. Throws a usage error for one that matches no layer.
void leave_out(std::vector<WeightLayer>& layers, std::span<const std::string> names);

}  // namespace pliant
