#include "compiler/emit/memory_plan.h"

#include <algorithm>
#include <map>
#include <queue>

#include "compiler/lowering/group.h"

namespace pliant {
namespace {

// Only the most recently freed slots are considered, which keeps planning linear and reuse warm.
constexpr size_t kSlotsConsidered = 16;
// An offset is the sum of the sizes before it, so many different sizes are spread over several blocks.
constexpr size_t kLongOffset = 24;  // Terms, or symbols.
constexpr int64_t kMostWaste = 8;   // How many times as large as a buffer a slot may be, if another one is free.
// A buffer whose size changes from trip to trip is given the most that it can need, if that is no more than this.
constexpr int64_t kMostBytesForAllTrips = 1 << 20;

Dim aligned_bytes(Value tensor) {
  // A size that a later check refuses may be negative when its block is reserved.
  const Dim bytes = max(product(tensor.shape()), 0) * size_of(tensor.dtype());
  return ceil_div(bytes, kAlignment) * kAlignment;
}

// Gives buffers that are never alive together the same slot.
class Slots {
 public:
  size_t take(const Dim& bytes, Schedule::Span lifetime) {
    for (; !busy_.empty() && busy_.top().first < lifetime.begin; busy_.pop()) free_.push_back(busy_.top().second);

    size_t slot = sizes_.size();
    if (free_.empty()) {
      sizes_.push_back(bytes);
    } else {
      const auto badness = [&](size_t candidate) {
        if (sizes_[candidate] == bytes) return 0;
        // The next large buffer would find this slot taken, and make another as large.
        if (proves_less_equal(bytes * kMostWaste, sizes_[candidate])) return 4;
        return proves_less_equal(bytes, sizes_[candidate]) ? 1 : (proves_less_equal(sizes_[candidate], bytes) ? 2 : 3);
      };
      const auto recent = std::span(free_).last(std::min(free_.size(), kSlotsConsidered));
      slot = *std::ranges::min_element(recent.rbegin(), recent.rend(), {}, badness);
      free_.erase(std::ranges::find(free_.rbegin(), free_.rend(), slot).base() - 1);
      if (is_modest(sizes_[slot].with_constant_term(0)) || badness(slot) != 3) {
        sizes_[slot] = max(sizes_[slot], bytes);
      } else {
        slot = sizes_.size();
        sizes_.push_back(bytes);
      }
    }
    busy_.emplace(lifetime.end, slot);
    return slot;
  }

  const Dims& sizes() const { return sizes_; }

 private:
  using Busy = std::pair<int64_t, size_t>;
  Dims sizes_;
  std::vector<size_t> free_;
  std::priority_queue<Busy, std::vector<Busy>, std::greater<>> busy_;
};

}  // namespace

MemoryPlan::MemoryPlan(const Module& module, const Region& body, const Placements& placements)
    : module_(module), body_(body), placements_(placements), schedule_(body) {
  find_needed(body);
  find_lifetimes(body);
  assign_buffers();
}

Value MemoryPlan::container_of(Value value) const {
  if (const Node* node = value.node()) {
    if (node->op == Op::view || node->op == Op::reshape) return node->operands[0];
    if (const auto found = overwritten_by_.find(value); found != overwritten_by_.end()) return found->second;
    const Placement placement = placements_.of(value);
    if (placement.kind == Placement::Kind::grown) return node->operands[0];
    return placement.user ? placement.user->results[placement.index] : Value();
  }
  if (is_boxed(module_, value)) return {};
  const Values& parameters = value.region()->parameters;
  return value.region()->owner->results[std::ranges::find(parameters, value) - parameters.begin() - 1];
}

Value MemoryPlan::owner_of(Value value) const {
  Values path;
  while (!owners_.contains(value)) {
    const Value container = container_of(path.emplace_back(value));
    if (!container) owners_[value] = value;
    value = container ? container : value;
  }
  const Value owner = owners_.at(value);
  for (const Value step : path) owners_[step] = owner;
  return owner;
}

bool MemoryPlan::is_object(Value owner) const {
  return is_boxed(module_, owner) || placements_.of(owner).kind == Placement::Kind::boxed;
}

bool MemoryPlan::is_last_use(Value object, const Node& user) const {
  const Value owner = owner_of(object);
  return schedule_.is_unused_after(owner, object_uses_.at(owner), user.parent, schedule_.of(user).end);
}

bool MemoryPlan::only_enters(Value object, const Node& loop) const {
  return is_last_use(object, loop) &&
         Schedule::count_within(object_uses_.at(owner_of(object)), schedule_.of(loop)) == 1;
}

void MemoryPlan::find_needed(const Region& region) {
  std::vector<std::span<Node* const>> fused;
  for (size_t first = 0; first < region.nodes.size();) {
    const std::span<Node* const> kernel = kernel_at(region.nodes, first);
    first += kernel.size();
    if (kernel.size() > 1 && kernel[0]->op == Op::map) fused.push_back(kernel);
    std::unordered_set<Value> read;
    for (const Node* node : kernel) {
      for (const Value operand : node->operands)
        if (std::ranges::find(kernel, operand.node()) == kernel.end() && read.insert(operand).second)
          ++readers_[operand];
      for (const Region* inner : node->regions) find_needed(*inner);
    }
  }
  for (const Value yield : region.yields) ++readers_[yield];
  for (const std::span<Node* const> kernel : fused) find_rows_to_reuse(kernel);
}

// What only a later pass over the same row reads is kept where that pass will write, which is in the cache by then.
void MemoryPlan::find_rows_to_reuse(std::span<Node* const> kernel) {
  const Group group(kernel);
  std::unordered_set<Value> taken;
  const auto find_host = [&](Value earlier, Value holder, const auto& suits) {
    const auto host = std::ranges::find_if(kernel, [&](const Node* other) {
      const Value later = other->result();
      return (is_needed(later) || group.reread.contains(later)) && suits(later) && !taken.contains(later) &&
             group.can_overwrite(later, earlier);
    });
    if (host != kernel.end()) taken.insert(overwritten_by_[holder] = (*host)->result());
  };
  for (const Node* map : kernel)
    if (group.reread.contains(map->result()) && !is_needed(map->result()))
      find_host(map->result(), map->result(), [&](Value later) { return !placements_.of(later).is_strided; });

  // So is a matmul's result that only this kernel reads, as a softmax's scores. That place must be free before the
  // kernel.
  const auto has_own_buffer = [&](Value value) {
    while (overwritten_by_.contains(value)) value = overwritten_by_.at(value);
    return placements_.of(value).kind == Placement::Kind::own;
  };
  for (const Node* map : kernel)
    for (const Value operand : map->operands) {
      const Value sums = is_op(operand, Op::reshape) ? operand.node()->operands[0] : operand;
      if (is_op(sums, Op::matmul) && sums.region() == map->parent && readers_.at(operand) == 1 &&
          readers_.at(sums) == 1 && !overwritten_by_.contains(sums) && has_own_buffer(sums))
        find_host(operand, sums, has_own_buffer);
    }
  reread_.insert(group.reread.begin(), group.reread.end());
}

void MemoryPlan::touch(Value value, const Region& region, Schedule::Span span) {
  const bool may_be_fused = is_op(value, Op::map) || is_op(value, Op::matmul) || is_op(value, Op::convolve);
  if (value.type().kind == Type::Kind::scalar || (may_be_fused && !is_needed(value))) return;
  const Value owner = owner_of(value);
  if (is_object(owner)) object_uses_[owner].push_back(span.begin);
  // A use inside a loop or a branch lasts for all of it.
  for (const Region* inner = &region; inner != owner.region(); inner = inner->owner->parent)
    span = schedule_.of(*inner->owner);
  const auto [lifetime, is_new] = lifetimes_.try_emplace(owner, span);
  if (is_new) in_order_.push_back(owner);
  lifetime->second = {std::min(lifetime->second.begin, span.begin), std::max(lifetime->second.end, span.end)};
}

void MemoryPlan::find_lifetimes(const Region& region) {
  const auto [begin, end] = schedule_.of(region);
  for (const Value parameter : region.parameters) touch(parameter, region, {begin, begin});
  for (const Node* node : region.nodes) {
    for (const Values* values : {&node->operands, &node->results})
      for (const Value value : *values) touch(value, region, schedule_.of(*node));
    for (const Region* inner : node->regions) find_lifetimes(*inner);
  }
  for (const Value yield : region.yields) touch(yield, region, {end, end});
}

void MemoryPlan::assign_buffers() {
  std::map<std::pair<const Region*, int64_t>, size_t> block_numbers;
  std::vector<std::vector<Claim>> members;
  std::optional<int64_t> first_reserved;  // Sizes that are known by then can all be in the first block.
  for (const Value owner : in_order_) {
    if (is_object(owner) || owner.node()->op == Op::constant) continue;
    Value latest;
    for (const Dim& size : owner.shape())
      for_each_definer(module_, size, [&](Value definer) {
        if (!latest || schedule_.definition_of(definer) > schedule_.definition_of(latest)) latest = definer;
      });
    Dim bytes = aligned_bytes(owner);
    if (latest && loop_around(latest.region()) && bytes.range().high <= kMostBytesForAllTrips) {
      bytes = bytes.range().high;
      latest = {};
    }
    // A block leaves the loops that it can, but not a branch, which may be there to keep its sizes sane.
    const Region* region = latest ? owner.region() : &body_;
    while (latest && region != latest.region() && region->owner->op == Op::loop) region = region->owner->parent;

    if (latest && !first_reserved) first_reserved = lifetimes_.at(owner).begin;
    const int64_t known_at = latest ? std::max(schedule_.definition_of(latest), first_reserved.value_or(0) - 1) : 0;
    const auto [number, is_new] = block_numbers.try_emplace({region, known_at}, blocks_.size());
    if (is_new) {
      blocks_.push_back({region, 0});
      members.emplace_back();
    }
    members[number->second].push_back({owner, bytes});
  }
  for (size_t block = 0; block < members.size(); ++block) lay_out(block, members[block]);
}

void MemoryPlan::lay_out(size_t block, const std::vector<Claim>& claims) {
  Slots slots;
  std::vector<std::pair<Value, size_t>> taken;
  for (const auto& [owner, bytes] : claims) {
    const Node& node = *owner.node();
    const size_t index = std::ranges::find(node.results, owner) - node.results.begin();
    const bool swaps = node.op == Op::loop && index < carried_count(node) &&
                       placements_.of(root_of(node.regions[0]->yields[index])).kind == Placement::Kind::next;
    for (int copy = 0; copy < (swaps ? 2 : 1); ++copy)
      taken.emplace_back(owner, slots.take(bytes, lifetimes_.at(owner)));
  }
  std::vector<Buffer> places;
  for (const Dim& size : slots.sizes()) {
    if (const Dim offset = blocks_[block].bytes;
        std::max(offset.terms().size(), offset.leaves().size()) >= kLongOffset) {
      blocks_.push_back({blocks_[block].region, 0});
      block = blocks_.size() - 1;
    }
    places.push_back({block, blocks_[block].bytes});
    blocks_[block].bytes = blocks_[block].bytes + size;
  }
  for (const auto& [owner, slot] : taken) buffers_[owner].push_back(places[slot]);
}

}  // namespace pliant
