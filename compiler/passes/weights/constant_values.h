#pragma once

#include "compiler/ir/ir.h"

namespace pliant {

// The values of a module that are computed from constants alone, in any number of steps. Looking at them folds nothing,
// so what is left alone keeps the form that later passes look for.
class ConstantValues {
 public:
  explicit ConstantValues(Module& module);

  bool contains(Value value) const { return values_.contains(value); }
  // `value` and all that it is computed from, each after its operands.
  Values steps_to(Value value) const;
  // Its elements as f32. Nothing if computing them would fail or take long.
  std::optional<Tensor> floats_of(Value value) const;

 private:
  Module& module_;
  std::unordered_map<Value, size_t> values_;  // With their order.
};

}  // namespace pliant
