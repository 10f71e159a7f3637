#pragma once

#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "frontends/torch/objects/object.h"

namespace pliant::torch_import {

inline constexpr std::string_view kOwnState =
    "the module's own state, which a compiled model does not keep between calls; take the state as an input and return "
    "it, or call eval() before exporting";

// Everything that the model's code can change. Changes can be undone, which is how both arms of a branch, and each
// try at a loop, start from the same state.
class Heap {
 public:
  Address add(Object object);
  const Object& operator[](Address address) const { return cells_[address]; }
  void put(Address address, Object object);

  // The cells so far are the module's own state, which `mutate` refuses to change.
  void freeze() { frozen_ = cells_.size(); }
  bool is_frozen(Address address) const { return address < frozen_; }

  // An attribute of the module that is assigned before it is read holds no state, and so may be assigned.
  // One that is a buffer or a parameter is state in any case.
  const Object& attribute(Address address);
  void mark_as_state(Address address) { read_attributes_.insert(address); }
  void assign_attribute(Address address, Object object);

  // Where control flow joins, and where PyTorch may or may not copy, a cell is made that could be the same as another.
  // So could an item that is taken from a list whose length varies, and what was put into it.
  void may_share(Address derived, Address origin);
  // Such a list has copies of its items, and so becomes unusable when one of them changes.
  void may_hold(Address list, Address item);
  // A list or a tensor is loose while it is sure to be in no list or dict. Then a change to it leaves those that
  // `may_hold` it alone. A tensor is also loose until it, or one that it may be, is first stored on any path.
  void set_loose(Address cell) { looseness_[cell] = add(None{}); }
  bool is_loose(Address cell) const;
  // For what is put into a list or a dict. `add` and `mutate` do this for the items of a Tuple.
  void fasten(const Object& item);
  bool may_be_derived(Address address) const { return origins_.contains(address); }
  // The cell, and those that could be the same.
  std::vector<Address> relatives_of(Address address) const;
  // An in-place change. Cells that could be the same become unusable, so that none is read with old contents. The
  // caller knows how it affects those that are `settled`.
  void mutate(Address address, Object object, const std::unordered_set<Address>& settled = {});

  // A tensor's cell that, in PyTorch, is a view of another where `shares` holds and a copy of it elsewhere.
  struct Link {
    Address copy = 0;
    TensorRef view;
    Dim shares;
  };
  // `undo` forgets it, which leaves the two as cells that may share.
  void link(Link added);
  const std::vector<Link>& links() const { return links_; }

  // Where a list, a dict or a tensor is in a list whose length varies: see write_back.h. `undo` forgets it.
  struct Place {
    Address cell = 0;
    Address list = 0;
    Dim position;
    Address item = 0;  // A cell with the whole item, which is Unusable once the list has changed in another way.
  };
  void add_place(const Place& place) { places_.push_back(place); }
  const std::vector<Place>& places() const { return places_; }

  // Whether the cell may be memory of the module's own or of the caller's, where a compiled model cannot write.
  Dim borrowed(Address address) const;
  void set_borrowed(Address address, const Dim& condition) { borrowed_[address] = condition; }
  // Makes the cell one of the caller's, and gives another, which says whether it has been written to: a Boolean where
  // only sizes decide that, and otherwise an Unusable.
  Address watch(Address input);
  std::optional<Address> watcher_of(Address address) const;

  // Has every variable, and every item of a list, that is the tensor `old` be `replacement`, as `unsqueeze_` does.
  void replace(const TensorRef& old, const TensorRef& replacement);

  struct Mark {
    size_t cells = 0;
    size_t journal = 0;
    size_t links = 0;
    size_t places = 0;
  };
  using Changes = std::map<Address, Object>;

  Mark mark() const { return {cells_.size(), journal_.size(), links_.size(), places_.size()}; }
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
  std::unordered_map<Address, std::unordered_set<Address>> holders_;
  std::unordered_map<Address, Address> looseness_;  // A cell that is None while the other is loose.
  std::unordered_set<Address> stored_;
  std::vector<Link> links_;
  std::vector<Place> places_;
  std::unordered_map<Address, Dim> borrowed_;
  std::unordered_map<Address, Address> watchers_;
};

}  // namespace pliant::torch_import
