#pragma once

#include <unordered_map>
#include <unordered_set>

#include "compiler/emit/placement.h"
#include "compiler/emit/schedule.h"

namespace pliant {

// When each of a function's buffers is alive, and where those that are not counted objects lie.
class MemoryPlan {
 public:
  // Buffers whose sizes become known at the same point share a block, which is reserved in `region`.
  struct Block {
    const Region* region = nullptr;
    Dim bytes;
  };
  struct Buffer {
    size_t block = 0;
    Dim offset;
  };

  MemoryPlan(const Module& module, const Region& body, const Placements& placements);

  // The value in whose buffer or object `value` lies.
  Value owner_of(Value value) const;
  // The value that `value` is directly placed in or a view of, or null for an owner.
  Value container_of(Value value) const;
  bool is_object(Value owner) const;
  // Whether anything outside its own kernel uses this result.
  bool is_needed(Value value) const { return readers_.contains(value) || reread_.contains(value); }
  int64_t last_use_of(Value owner) const { return lifetimes_.at(owner).end; }
  bool is_last_use(Value object, const Node& user) const;  // On every path through `user`.
  // The same, where no other operand of `loop` and nothing inside it needs the object either.
  bool only_enters(Value object, const Node& loop) const;
  // One buffer, or two for a carried value that is not updated in place.
  const std::vector<Buffer>& buffers_of(Value owner) const { return buffers_.at(owner); }
  const std::vector<Block>& blocks() const { return blocks_; }
  const Region& body() const { return body_; }
  bool has_buffers(Value owner) const { return buffers_.contains(owner); }
  const Schedule& schedule() const { return schedule_; }

 private:
  struct Claim {
    Value owner;
    Dim bytes;
  };

  void find_needed(const Region& region);
  void find_rows_to_reuse(std::span<Node* const> kernel);
  void find_lifetimes(const Region& region);
  void touch(Value value, const Region& region, Schedule::Span span);
  void assign_buffers();
  void lay_out(size_t block, const std::vector<Claim>& claims);

  const Module& module_;
  const Region& body_;
  const Placements& placements_;
  Schedule schedule_;
  std::unordered_set<Value> reread_;            // By a later stage of their own kernel.
  std::unordered_map<Value, int64_t> readers_;  // Other kernels, nodes and yields.
  std::unordered_map<Value, Value> overwritten_by_;
  mutable std::unordered_map<Value, Value> owners_;
  std::unordered_map<Value, Schedule::Span> lifetimes_;
  std::unordered_map<Value, std::vector<int64_t>> object_uses_;
  std::vector<Value> in_order_;  // The owners.
  std::unordered_map<Value, std::vector<Buffer>> buffers_;
  std::vector<Block> blocks_;
};

}  // namespace pliant
