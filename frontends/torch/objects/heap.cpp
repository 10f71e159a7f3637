#include "frontends/torch/objects/heap.h"

#include <algorithm>
#include <utility>

namespace pliant::torch_import {
namespace {

Object with_replaced(const Object& object, const Object& old, const Object& replacement) {
  if (const Maybe* maybe = object.get_if<Maybe>())
    return Maybe{maybe->present, std::make_shared<const Object>(with_replaced(*maybe->value, old, replacement))};
  const Tuple* tuple = object.get_if<Tuple>();
  if (!tuple) return identical(object, old) ? replacement : object;
  Objects items = *tuple->items;
  for (Object& item : items) item = with_replaced(item, old, replacement);
  return Tuple(std::move(items), tuple->type);
}

}  // namespace

Address Heap::add(Object object) {
  if (object.is<Tuple>()) fasten(object);
  cells_.push_back(std::move(object));
  return cells_.size() - 1;
}

void Heap::put(Address address, Object object) {
  journal_.emplace_back(address, std::exchange(cells_[address], std::move(object)));
}

const Object& Heap::attribute(Address address) {
  if (address < frozen_ && !assigned_attributes_.contains(address)) read_attributes_.insert(address);
  return cells_[address];
}

void Heap::assign_attribute(Address address, Object object) {
  // As in `self.tables = [table.to(x.dtype) for table in self.tables]`, which seldom changes anything.
  const auto contents = [&](const Object& list) {
    return list.is<ListRef>() ? cells_[list.get_if<ListRef>()->contents] : list;
  };
  if (address < frozen_ && read_attributes_.contains(address) && identical(contents(cells_[address]), contents(object)))
    return;
  if (address >= frozen_ || read_attributes_.contains(address)) return mutate(address, std::move(object));
  // No branch undoes this, so a path without the assignment cannot read what an earlier call would have left.
  if (assigned_attributes_.insert(address).second) cells_[address] = Unusable{fmt::format("this reads {}", kOwnState)};
  put(address, std::move(object));
}

void Heap::may_share(Address derived, Address origin) {
  std::vector<Address>& known = origins_[derived];
  if (derived == origin || std::ranges::find(known, origin) != known.end()) return;
  known.push_back(origin);
  derived_[origin].push_back(derived);
  if (borrowed(origin) != 0) set_borrowed(derived, 1);
}

void Heap::link(Link added) {
  may_share(added.copy, added.view.storage);
  set_borrowed(added.copy, both(added.shares, borrowed(added.view.storage)));
  links_.push_back(std::move(added));
}

Dim Heap::borrowed(Address address) const {
  const auto found = borrowed_.find(address);
  return found == borrowed_.end() ? Dim(is_frozen(address)) : found->second;
}

Address Heap::watch(Address input) {
  set_borrowed(input, 1);
  return watchers_[input] = add(Boolean{0});
}

std::optional<Address> Heap::watcher_of(Address address) const {
  const auto found = watchers_.find(address);
  return found == watchers_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<Address> Heap::relatives_of(Address address) const {
  std::vector<Address> relatives{address};
  std::unordered_set<Address> seen{address};
  // First all that it may have come from, and then all that may have come from those.
  for (const Edges* edges : {&origins_, &derived_})
    for (size_t next = 0; next < relatives.size(); ++next)
      if (const auto found = edges->find(relatives[next]); found != edges->end())
        for (const Address other : found->second)
          if (seen.insert(other).second) relatives.push_back(other);
  return relatives;
}

void Heap::may_hold(Address list, Address item) {
  holders_[item].insert(list);
  stored_.insert(item);
}

bool Heap::is_loose(Address cell) const {
  if (const auto found = looseness_.find(cell); found != looseness_.end()) return cells_[found->second].is<None>();
  const auto is_stored = [&](Address other) { return stored_.contains(other); };
  return cells_[cell].is<Storage>() && std::ranges::none_of(relatives_of(cell), is_stored);
}

void Heap::fasten(const Object& item) {
  if (const Maybe* maybe = item.get_if<Maybe>()) return fasten(*maybe->value);
  if (const Tuple* tuple = item.get_if<Tuple>())
    for (const Object& part : *tuple->items) fasten(part);
  const ListRef* list = item.get_if<ListRef>();
  const TensorRef* tensor = item.get_if<TensorRef>();
  if (!list && !tensor) return;
  const Address cell = list ? list->contents : tensor->storage;
  stored_.insert(cell);
  for (const Address other : relatives_of(cell))
    if (looseness_.contains(other) && is_loose(other)) put(looseness_.at(other), Unusable{});
}

void Heap::mutate(Address address, Object object, const std::unordered_set<Address>& settled) {
  if (address < frozen_) throw Error(ErrorCode::unsupported, "this changes {}", kOwnState);
  std::vector<Address> relatives = relatives_of(address);
  // A list of known length refers to its items, and so follows their changes.
  for (size_t next = is_loose(address) ? 0 : relatives.size(); next-- > 0;)
    if (const auto found = holders_.find(relatives[next]); found != holders_.end())
      std::ranges::copy_if(found->second, std::back_inserter(relatives),
                           [&](Address list) { return !cells_[list].is<Tuple>(); });

  for (const Address other : relatives) {
    if (other == address || settled.contains(other) || cells_[other].is<Unusable>()) continue;
    put(other, Unusable{"this may share memory with something that was changed in place, and whether it does is known "
                        "only at run time; clone() or copy it before the change, or do not change it in place"});
  }
  fasten(object);
  put(address, std::move(object));
}

void Heap::replace(const TensorRef& old, const TensorRef& replacement) {
  for (Address address = 0; address < cells_.size(); ++address)
    if (Object changed = with_replaced(cells_[address], old, replacement); !identical(changed, cells_[address]))
      mutate(address, std::move(changed));
}

Heap::Changes Heap::undo(const Mark& mark) {
  Changes changes;
  links_.resize(std::min(links_.size(), mark.links));
  places_.resize(std::min(places_.size(), mark.places));
  for (; journal_.size() > mark.journal; journal_.pop_back()) {
    auto& [address, before] = journal_.back();
    if (address < mark.cells) changes.try_emplace(address, std::exchange(cells_[address], std::move(before)));
  }
  std::erase_if(changes, [&](const auto& change) { return identical(change.second, cells_[change.first]); });
  return changes;
}

void Heap::redo(const Changes& changes) {
  for (const auto& [address, object] : changes) put(address, object);
}

}  // namespace pliant::torch_import
