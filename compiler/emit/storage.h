#pragma once

#include <map>

#include "compiler/emit/assembler.h"
#include "compiler/emit/locals.h"
#include "compiler/emit/memory_plan.h"
#include "compiler/emit/program_tables.h"
#include "compiler/lowering/layout.h"

namespace pliant {

// Where each value of one function is as its code is written. Memory is reserved or allocated when it is first asked
// for, and objects are released after their last use.
class Storage {
 public:
  using Word = Assembler::Word;

  Storage(Module& module, const Placements& placements, const MemoryPlan& plan, Assembler& code, ProgramTables& tables)
      : module_(module),
        placements_(placements),
        plan_(plan),
        code_(code),
        tables_(tables),
        locals_(find_locals(plan)) {}

  // Regions are entered and left together with the assembler's blocks.
  void enter(const Region& region) { open_.push_back({&region, {}}); }
  void leave() { open_.pop_back(); }

  Layout layout_of(Value value);
  Dim address_of(const MemoryPlan::Buffer& buffer);
  Dim address_of(Value owner);  // Of its first buffer.
  bool is_local(Value owner) const { return locals_.contains(owner); }
  // Declares one of the buffers of a local, which holds nothing at this point of `region`, and gives its address.
  Dim new_local(Value owner, const MemoryPlan::Buffer& buffer, const Region& region);
  // Says where a value is that no placement speaks for.
  void locate(Value value, const Dim& address) {
    layouts_.insert_or_assign(value, dense_layout(address, value.shape()));
  }
  // Says where the next value or this iteration's slice of a loop's result goes.
  void aim(Value result, const Dim& address) { targets_[result] = address; }
  // A new symbol for what a register holds in the current block.
  Dim symbol_for(Word held_in);
  Dim data_of(Word object);

  // The object that holds a value which is boxed or was placed in a box.
  Word object_of(Value value);
  bool is_in(Value value, Word object) const {
    const Value owner = plan_.owner_of(value);
    return owner.type() == value.type() && objects_.at(owner) == object;
  }
  // Makes `object` the home of `value`, and reads its address and the sizes that it defines.
  void adopt(Value value, Word object);
  void allocate(Word object, DType dtype, const Dims& shape);
  // For an object that passes to a new value: this region no longer releases it for the old one.
  void cancel_release(Word object);
  // Releases this region's objects that nothing uses after `moment`.
  void release_until(int64_t moment);

 private:
  struct OpenRegion {
    const Region* region;
    std::multimap<int64_t, Word> objects_by_last_use;
  };

  size_t depth_of(const Region* region) const;
  Value depends_on(Value value) const;
  Layout new_layout(Value value);

  Module& module_;
  const Placements& placements_;
  const MemoryPlan& plan_;
  Assembler& code_;
  ProgramTables& tables_;
  const std::unordered_set<Value> locals_;
  std::vector<OpenRegion> open_;
  std::unordered_map<Value, Layout> layouts_;
  std::unordered_map<Value, Word> objects_;
  std::unordered_map<Value, Dim> targets_;
  std::unordered_map<size_t, Dim> block_addresses_;
  std::unordered_map<Value, Dim> buffer_addresses_;
};

}  // namespace pliant
