#pragma once

#include <unordered_map>

#include "compiler/ir/ir.h"

namespace pliant {

// Values to be used in place of others of the same type. A pass applies them to each node as it comes to it.
class Replacements {
 public:
  void add(Value old_value, Value new_value) { values_[old_value] = (*this)(new_value); }
  Value operator()(Value value) const;
  void apply(Values& values) const;
  void apply(Node& node) const;  // Not to its regions.

 private:
  std::unordered_map<Value, Value> values_;
};

// Changes the loads in a node's body, and brings its operands, and whether it is a view, up to date.
void rewrite_loads(Node& node, const std::function<std::optional<Expr>(const Expr& load)>& change);

}  // namespace pliant
