#include "frontends/torch/objects/write_back.h"

#include "frontends/torch/objects/columns.h"
#include "frontends/torch/objects/item_form.h"
#include "frontends/torch/objects/lists.h"

namespace pliant::torch_import {
namespace {

using Place = Heap::Place;

// `taken` describes an object that was rebuilt from `form`.
void add_sole_cells(const Form& form, const Form& taken, std::vector<Address>& cells) {
  if (form.kind == Form::Kind::columns) return;
  if (!taken.origins.empty() && !form.may_repeat) cells.push_back(*taken.origins.begin());
  for (size_t i = 0; i < form.parts.size(); ++i) add_sole_cells(form.parts[i], taken.parts[i], cells);
}

void add_places(Heap& heap, const std::vector<Address>& cells, Address list, const Dim& position, const Object& item) {
  if (cells.empty()) return;
  const Address whole = heap.add(item);
  for (const Address cell : cells) heap.add_place({cell, list, position, whole});
}

bool still_holds(const Heap& heap, const Place& place) {
  return heap.borrowed(place.cell) == 0 && !heap[place.item].is<Unusable>() && !heap[place.list].is<Unusable>();
}

std::optional<Place> place_of(const Heap& heap, Address cell) {
  const auto found = std::ranges::find(heap.places().rbegin(), heap.places().rend(), cell, &Place::cell);
  return found != heap.places().rend() && still_holds(heap, *found) ? std::optional(*found) : std::nullopt;
}

bool nests_cells(const Form& item) {
  bool nests = false;
  for_each_cell(item, [&](const Form& cell) {
    for (const Form& part : cell.parts) for_each_cell(part, [&](const Form&) { nests = true; });
  });
  return nests;
}

// The other inner lists that are known to be items of the same list.
std::vector<Place> siblings_of(const Heap& heap, const Place& place) {
  std::vector<Place> siblings;
  for (const Place& other : heap.places())
    if (other.list == place.list && other.cell != place.cell && still_holds(heap, other) &&
        heap[other.item].is<ListRef>() && !heap[other.cell].is<Unusable>())
      siblings.push_back(other);
  return siblings;
}

// The form of the list's items, once the one at `place` is back in it.
Form with_changed_item(Context& context, const Place& place, const Form& before) {
  Form item = describe(context, context.heap[place.item]);
  for_each_cell(item, [&](Form& cell) {
    if (!cell.fixed) return;
    const std::optional<Place> own = place_of(context.heap, *cell.origins.begin());
    cell.may_repeat = !own || own->item != place.item;
    if (!cell.may_repeat) cell.origins.clear();
  });
  Form after = kept_apart(join_items(before, generalized(std::move(item))));
  mark_shared_origins(after);
  return after;
}

}  // namespace

void note_taken(Context& context, Address list, const Dim& position, const Form& form, const Object& item) {
  std::vector<Address> cells;
  add_sole_cells(form, describe(context, item), cells);
  add_places(context.heap, cells, list, position, item);
}

void note_stored(Context& context, Address list, const Dim& position, const Form& form, const Object& item) {
  context.heap.fasten(item);
  bool may_repeat = false;
  for_each_cell(form, [&](const Form& cell) { may_repeat |= cell.may_repeat; });
  const Form stored = may_repeat ? Form() : describe(context, item);
  std::vector<Address> cells;
  for_each_cell(stored, [&](const Form& cell) {
    if (cell.fixed) cells.push_back(*cell.origins.begin());
  });
  add_places(context.heap, cells, list, position, item);
}

void forget_places(Context& context, Address list) {
  for (const Place& place : context.heap.places())
    if (place.list == list && !context.heap[place.item].is<Unusable>()) context.heap.put(place.item, Unusable{});
}

void change_cell(Context& context, Address cell, Object content, std::unordered_set<Address> settled) {
  Heap& heap = context.heap;
  const std::optional<Place> found = place_of(heap, cell);
  if (!found) return heap.mutate(cell, std::move(content), settled);
  const Place& place = *found;
  const Form before = item_form(describe(context, heap[place.list]));
  if (why_not_in_columns(before)) return heap.mutate(cell, std::move(content), settled);

  // A list of known length stops referring to its items here, before they become unusable.
  const Columns list = to_columns(context, heap[place.list], before);
  for (std::optional<Place> outer = found; outer && settled.insert(outer->list).second;)
    outer = place_of(heap, outer->list);
  const std::vector<Place> siblings = nests_cells(before) ? std::vector<Place>() : siblings_of(heap, place);
  const Columns* old = identical(heap[place.item], ListRef{cell}) ? heap[cell].get_if<Columns>() : nullptr;
  const Values old_row = old ? old->columns : Values();
  for (const Place& sibling : siblings) settled.insert(sibling.cell);
  heap.mutate(cell, std::move(content), settled);

  const Form after = with_changed_item(context, place, before);
  if (const std::optional<std::string> reason = why_not_in_columns(after))
    throw Error(ErrorCode::unsupported, "{}", *reason);
  const Columns changed =
      with_row_replaced(context, widened(context, list, after), place.position, heap[place.item], old_row);
  change_cell(context, place.list, changed);
  hold_items(context, place.list, after);
  // One that may be at the same position is read again.
  for (const Place& sibling : siblings)
    if (context.b.decide(equal(sibling.position, place.position)) != 0)
      heap.put(sibling.cell, contents_of(context, row_at(context, changed, sibling.position)));
}

}  // namespace pliant::torch_import
