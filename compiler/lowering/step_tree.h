#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "vm/program/kernel_description.h"

namespace pliant {

// A kernel description under construction. It reuses equal steps, puts each in the outermost loop that it can, and at
// the end chooses the vector loops.
class StepTree {
 public:
  using Id = uint32_t;

  struct LoopKind {
    bool is_range = false;
    bool is_reduction = false;
    bool is_serial = false;  // Its iterations depend on each other.
    bool may_be_empty = false;
    bool is_short = false;  // Too few iterations to fill a vector.
  };

  StepTree();

  Id add(Operation operation, DType type, std::initializer_list<Id> operands = {}, int64_t immediate = 0);
  Id integer(int64_t value) { return add(Operation::constant, DType::i64, {}, value); }
  // A load or a check_index, which stays within `min_depth` loops. If it leaves a loop that may be empty, it is
  // guarded by that loop's having an iteration.
  Id add_access(Step step, size_t min_depth = 0);
  // A step that stays where it is, in order: a store, or a load that must see the stores.
  Id add_in_place(const Step& step);

  Id open_loop(Id extent, LoopKind kind);  // Gives its index.
  void close_loop();
  Id close_reduction(Operation operation, Id element);

  size_t depth() const { return open_.size() - 1; }
  size_t depth_of(Id id) const { return scopes_[entries_[id].scope].depth; }
  bool is_visible(Id id) const { return scopes_[entries_[id].scope].is_open; }
  DType type_of(Id id) const { return entries_[id].step.type; }
  // Tells the open loop at `depth` of a memory access, and whether its iterations would not access adjacent elements.
  void count_access(size_t depth, bool is_strided);

  KernelDescription finish();

 private:
  struct Entry {
    Step step;
    size_t scope;
    std::optional<size_t> opens;  // For a loop, its scope.
  };
  struct Scope {
    size_t depth = 0;
    Id loop = 0;
    Id extent = 0;
    LoopKind kind;
    bool is_open = true;
    size_t needs_depth = 0;  // The deepest loop around it that anything in it depends on.
    int accesses = 0;
    int strided_accesses = 0;
    std::vector<Id> steps;
  };

  size_t natural_depth(const Step& step) const;
  Id place(const Step& step, size_t depth, size_t min_depth = 0);
  Id reuse_or_place(const Step& step, size_t depth, size_t min_depth = 0);
  std::optional<Id> reaches_here_from(size_t depth);
  void close_into(size_t depth);
  std::vector<size_t> children(const Scope& scope) const;
  int awkward_accesses(const Scope& scope) const;
  void choose_vector_loops(const Scope& scope);
  void flatten(const Scope& scope, std::vector<uint32_t>& positions, KernelDescription& description) const;

  std::vector<Entry> entries_;
  std::vector<Scope> scopes_;
  std::vector<size_t> open_;
  std::map<std::tuple<Operation, DType, Id, Id, Id, int64_t>, Id> numbered_;
};

}  // namespace pliant
