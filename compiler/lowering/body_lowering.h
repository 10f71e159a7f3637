#pragma once

#include <unordered_map>

#include "compiler/lowering/group.h"
#include "compiler/lowering/kernel_call.h"
#include "compiler/lowering/step_tree.h"

namespace pliant {

// Turns the bodies of a kernel's nodes into steps, inside the loops that its user opens.
class BodyLowering {
 public:
  using Id = StepTree::Id;
  // Neighbouring indices of one node that run as one loop, outermost first.
  using MergedIndices = std::vector<const Atom*>;

  // `group` is null for an update.
  BodyLowering(const LayoutOf& layout_of, const Group* group) : layout_of_(layout_of), group_(group) {}

  void open_loop(const Dim& extent, StepTree::LoopKind kind);
  void close_loop();
  // Makes `node` the one whose body is lowered. `indices` has an entry for each open loop.
  void begin(const Node& node, const std::vector<MergedIndices>& indices);
  // Gives an index that is not one of a loop its value.
  void define(const Atom* index, const Dim& value) { indices_[index] = lower(value); }
  // Makes these symbols the kernel's first arguments.
  void start_arguments(const Dims& symbols) { arguments_ = symbols; }
  Id lower(const Expr& expr);
  // `target` is a load that says where.
  void store(const Expr& target, Id value);
  void offer(Value member, Id value) { forwarded_[member] = value; }
  // Loads of a member that was stored stay inside the loops that are open now.
  void mark_shared_loops() { shared_depth_ = tree_.depth(); }

  // Whether two neighbouring indices can run as one loop, as far as `expr` goes: the body of `node`, or with no node
  // the target of a store.
  bool can_merge(const Node* node, const Expr& expr, const Atom* outer, const Atom* inner) const;

  void finish(KernelCall& call);

 private:
  struct OpenLoop {
    Id index;
    const Atom* innermost = nullptr;  // Of the indices that it runs.
    bool may_be_empty = false;
    std::vector<const ExprNode*> lowered;  // Within it.
  };

  void leave_loop();
  struct Base {
    Value tensor;
    Dim offset;
    Id address;
  };

  void bind(OpenLoop& loop, const MergedIndices& indices);
  Id argument(const Dim& value);
  Id lower(const Dim& dim);
  Id lower(const Atom& atom);
  Id sum(std::vector<Id> terms);
  Id lower_new(const Expr& expr);
  Id lower_load(const Expr& load);
  Id lower_reduction(const Expr& expr);
  Dim plain_offset(const Expr& load) const;
  std::pair<Id, Id> address_and_offset(const Expr& load);

  const LayoutOf& layout_of_;
  const Group* group_;
  StepTree tree_;
  Dims arguments_;
  std::vector<SourceId> checks_;
  std::vector<Base> bases_;
  std::vector<OpenLoop> loops_;
  size_t shared_depth_ = 0;
  std::unordered_map<Value, Id> forwarded_;

  const Node* node_ = nullptr;
  std::unordered_map<const Atom*, std::optional<Id>> indices_;  // Nothing for one that an inner index covers.
  std::unordered_map<const ExprNode*, Id> lowered_;
};

}  // namespace pliant
