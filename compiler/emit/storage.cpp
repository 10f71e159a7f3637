#include "compiler/emit/storage.h"

#include <algorithm>

namespace pliant {

using Kind = Placement::Kind;

Dim Storage::symbol_for(Word held_in) {
  const Dim symbol = module_.dims.symbol({});
  code_.bind(symbol, held_in, code_.depth());
  return symbol;
}

Dim Storage::data_of(Word object) {
  const Word address = code_.new_register();
  code_.emit(Opcode::data, {address, object});
  return symbol_for(address);
}

size_t Storage::depth_of(const Region* region) const {
  return std::ranges::find(open_, region, &OpenRegion::region) - open_.begin();
}

Dim Storage::address_of(Value owner) {
  const auto [entry, is_new] = buffer_addresses_.try_emplace(owner);
  if (is_new) {
    const MemoryPlan::Buffer& buffer = plan_.buffers_of(owner)[0];
    entry->second = locals_.contains(owner) ? new_local(owner, buffer, *owner.region()) : address_of(buffer);
  }
  return entry->second;
}

Dim Storage::new_local(Value owner, const MemoryPlan::Buffer& buffer, const Region& region) {
  const Dim home = address_of(buffer), address = module_.dims.symbol({});
  const size_t depth = depth_of(&region);
  const Word held_in = code_.new_register();
  code_.emit_at(depth, Opcode::local, {held_in, code_.compute_at(depth, home), code_.compute(bytes_of(owner))});
  code_.bind(address, held_in, depth);
  return address;
}

Dim Storage::address_of(const MemoryPlan::Buffer& buffer) {
  const auto [entry, is_new] = block_addresses_.try_emplace(buffer.block);
  if (is_new) {
    const MemoryPlan::Block& block = plan_.blocks()[buffer.block];
    const size_t depth = depth_of(block.region);
    const Word address = code_.new_register();
    code_.emit_at(depth, Opcode::reserve,
                  {address, static_cast<Word>(buffer.block), code_.compute_at(depth, block.bytes)});
    code_.bind(entry->second = module_.dims.symbol({}), address, depth);
  }
  return entry->second + buffer.offset;
}

// The value whose layout this one's is worked out from.
Value Storage::depends_on(Value value) const {
  const Placement placement = placements_.of(value);
  if (placement.kind == Kind::in_place) return carried_parameter(*placement.user, placement.index);
  const bool is_aimed =
      placement.kind == Kind::initial || placement.kind == Kind::next || placement.kind == Kind::scanned;
  return is_aimed ? Value() : plan_.container_of(value);
}

Layout Storage::layout_of(Value value) {
  Values chain;
  for (Value link = value; link && !layouts_.contains(link); link = depends_on(link)) chain.push_back(link);
  for (; !chain.empty(); chain.pop_back()) layouts_.insert_or_assign(chain.back(), new_layout(chain.back()));
  return layouts_.at(value);
}

Layout Storage::new_layout(Value value) {
  const Node& node = *value.node();
  const Placement placement = placements_.of(value);
  const auto dense_at = [&](const Dim& address) { return dense_layout(address, value.shape()); };
  if (const Value outer = depends_on(value)) {
    const Layout& layout = layouts_.at(outer);
    if (node.op == Op::view) return view_layout(node, layout);
    if (placement.kind != Kind::part) return dense_at(layout.address);
    const Layout part = part_layout(*placement.user, layout, placement.start);
    return placement.is_strided ? part : dense_at(part.address);
  }

  switch (placement.kind) {
    case Kind::initial: return dense_at(address_of(plan_.container_of(value)));
    case Kind::next:
    case Kind::scanned: return dense_at(targets_.at(plan_.container_of(value)));
    case Kind::boxed: {
      const Word object = code_.new_object();
      allocate(object, value.dtype(), value.shape());
      adopt(value, object);
      return layouts_.at(value);
    }
    default: break;
  }
  if (node.op != Op::constant) return dense_at(address_of(value));
  const Dim address = module_.dims.symbol({});
  code_.bind(address, code_.address_register(tables_.constant(node.tensor)), 0);
  return dense_at(address);
}

void Storage::allocate(Word object, DType dtype, const Dims& shape) {
  code_.emit(Opcode::alloc,
             {object, static_cast<Word>(dtype == DType::string ? DType::i64 : dtype), code_.compute(shape)});
}

void Storage::adopt(Value value, Word object) {
  objects_[value] = object;
  open_.back().objects_by_last_use.emplace(plan_.last_use_of(value), object);
  if (!value.type().is_ranked_tensor()) return;
  for (Word axis = 0; axis < value.rank(); ++axis) {
    if (module_.definer(value.dim(axis).as_atom()) != value) continue;
    const Word size = code_.new_register();
    code_.emit(Opcode::dim, {size, object, axis});
    code_.bind(value.dim(axis), size, code_.depth());
  }
  locate(value, data_of(object));
}

Storage::Word Storage::object_of(Value value) {
  const Value root = plan_.owner_of(value);
  if (root.type() == value.type()) return objects_.at(root);
  const Word reshaped = code_.new_object();
  code_.emit(Opcode::reshape, {reshaped, objects_.at(root), code_.compute(value.shape())});
  open_.back().objects_by_last_use.emplace(0, reshaped);
  return reshaped;
}

void Storage::cancel_release(Word object) {
  std::erase_if(open_.back().objects_by_last_use, [&](const auto& entry) { return entry.second == object; });
}

void Storage::release_until(int64_t moment) {
  auto& objects = open_.back().objects_by_last_use;
  for (; !objects.empty() && objects.begin()->first <= moment; objects.erase(objects.begin()))
    code_.emit(Opcode::release, {objects.begin()->second});
}

}  // namespace pliant
