#pragma once

#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "frontends/torch/objects/object.h"

namespace pliant::torch_import {

// Everything that the model's code can change. Changes can be undone, which is how both arms of a branch, and each
// try at a loop, start from the same state.
class Heap {
 public:
  Address add(Object object);
  const Object& operator[](Address address) const { return cells_[address]; }
  void put(Address address, Object object);

  // The cells so far are the module's own state, which `mutate` refuses to change.
  void freeze() { frozen_ = cells_.size(); }

  // An attribute of the module that is assigned before it is read holds no state, and so may be assigned.
  const Object& attribute(Address address);
  void assign_attribute(Address address, Object object);

  // Where control flow joins, and where PyTorch may or may not copy, a cell is made that could be the same as another.
  // So could an item of a list whose length varies, and the list.
  void may_share(Address derived, Address origin);
  // An in-place change. Cells that could be the same become unusable, so that none is read with old contents.
  void mutate(Address address, Object object);

  // Has every variable, and every item of a list, that is the tensor `old` be `replacement`, as `unsqueeze_` does.
  void replace(const TensorRef& old, const TensorRef& replacement);

  struct Mark {
    size_t cells = 0;
    size_t journal = 0;
  };
  using Changes = std::map<Address, Object>;

  Mark mark() const { return {cells_.size(), journal_.size()}; }
  // Restores the cells that there were at `mark`, and gives what they held instead. Newer cells stay as they are.
  Changes undo(const Mark& mark);
  void redo(const Changes& changes);

 private:
  using Edges = std::unordered_map<Address, std::vector<Address>>;

  std::deque<Object> cells_;
  std::vector<std::pair<Address, Object>> journal_;
  size_t frozen_ = 0;
  std::unordered_set<Address> read_attributes_;
  std::unordered_set<Address> assigned_attributes_;
  Edges origins_;
  Edges derived_;
};

}  // namespace pliant::torch_import
