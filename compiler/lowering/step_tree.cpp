#include "compiler/lowering/step_tree.h"

#include <algorithm>
#include <span>

namespace pliant {
namespace {

std::span<const uint32_t> operands_of(const Step& step) {
  return std::span(step.operands).first(info(step.operation).arity);
}

}  // namespace

StepTree::StepTree() : scopes_(1), open_{0} {}

size_t StepTree::natural_depth(const Step& step) const {
  size_t depth = 0;
  for (const Id operand : operands_of(step)) depth = std::max(depth, depth_of(operand));
  return depth;
}

StepTree::Id StepTree::place(const Step& step, size_t depth, size_t min_depth) {
  const auto depend_on = [&](size_t outer) {
    for (size_t inner = outer + 1; inner <= depth; ++inner)
      scopes_[open_[inner]].needs_depth = std::max(scopes_[open_[inner]].needs_depth, outer);
  };
  depend_on(min_depth);
  for (const Id operand : operands_of(step)) depend_on(depth_of(operand));
  entries_.push_back({step, open_[depth]});
  return scopes_[open_[depth]].steps.emplace_back(entries_.size() - 1);
}

StepTree::Id StepTree::reuse_or_place(const Step& step, size_t depth, size_t min_depth) {
  const std::tuple key(step.operation, step.type, step.operands[0], step.operands[1], step.operands[2], step.immediate);
  if (const auto found = numbered_.find(key); found != numbered_.end() && is_visible(found->second))
    return found->second;
  return numbered_[key] = place(step, depth, min_depth);
}

StepTree::Id StepTree::add(Operation operation, DType type, std::initializer_list<Id> operands, int64_t immediate) {
  Step step{.operation = operation, .type = type, .immediate = immediate};
  std::ranges::copy(operands, step.operands);
  return reuse_or_place(step, natural_depth(step));
}

// Whether the open loops below `depth` all have an iteration; nothing if they are sure to.
std::optional<StepTree::Id> StepTree::reaches_here_from(size_t depth) {
  std::optional<Id> all;
  for (size_t inner = depth + 1; inner < open_.size(); ++inner) {
    if (!scopes_[open_[inner]].kind.may_be_empty) continue;
    const Id runs = add(Operation::less, DType::boolean, {integer(0), scopes_[open_[inner]].extent});
    all = all ? add(Operation::bit_and, DType::boolean, {*all, runs}) : runs;
  }
  return all;
}

StepTree::Id StepTree::add_access(Step step, size_t min_depth) {
  const size_t depth = std::max(natural_depth(step), min_depth);
  if (const std::optional<Id> runs = reaches_here_from(depth)) {
    if (step.operation == Operation::check_index) {
      step.operands[0] = add(Operation::select, DType::i64, {*runs, step.operands[0], integer(0)});
      step.operands[1] = add(Operation::select, DType::i64, {*runs, step.operands[1], integer(1)});
    } else {
      step.operands[2] = step.operation == Operation::load
                             ? *runs
                             : add(Operation::bit_and, DType::boolean, {*runs, step.operands[2]});
      step.operation = Operation::load_if;
    }
  }
  return reuse_or_place(step, depth, min_depth);
}

StepTree::Id StepTree::add_in_place(const Step& step) {
  const Id id = place(step, depth());
  for (size_t inner = 1; inner <= depth(); ++inner) scopes_[open_[inner]].needs_depth = inner - 1;
  return id;
}

StepTree::Id StepTree::open_loop(Id extent, LoopKind kind) {
  const Id loop = entries_.size();
  const Step step =
      kind.is_range ? Step{Operation::range_loop, DType::i64} : Step{Operation::loop, DType::i64, {extent}};
  entries_.push_back({step, scopes_.size(), scopes_.size()});
  scopes_.push_back({.depth = open_.size(), .loop = loop, .extent = extent, .kind = kind});
  open_.push_back(scopes_.size() - 1);
  return loop;
}

void StepTree::close_into(size_t depth) {
  Scope& scope = scopes_[open_.back()];
  open_.pop_back();
  scope.is_open = false;
  if (const std::optional<Id> runs = reaches_here_from(depth)) {
    const Id extent = add(Operation::select, DType::i64, {*runs, scope.extent, integer(0)});
    entries_[scope.loop].step.operands[0] = extent;
  }
  scopes_[open_[depth]].steps.push_back(scope.loop);
}

void StepTree::close_loop() { close_into(depth() - 1); }

StepTree::Id StepTree::close_reduction(Operation operation, Id element) {
  const Id result = place({operation, type_of(element), {element}}, depth());
  const size_t target = scopes_[open_.back()].needs_depth;
  close_into(target);
  entries_[result].scope = open_[target];
  return result;
}

void StepTree::count_access(size_t depth, bool is_strided) {
  scopes_[open_[depth]].accesses += 1;
  scopes_[open_[depth]].strided_accesses += is_strided;
}

std::vector<size_t> StepTree::children(const Scope& scope) const {
  std::vector<size_t> loops;
  for (const Id id : scope.steps)
    if (entries_[id].opens) loops.push_back(*entries_[id].opens);
  return loops;
}

// The accesses that would not be whole adjacent vectors if the innermost loops in `scope` were the vector loops.
int StepTree::awkward_accesses(const Scope& scope) const {
  const std::vector<size_t> loops = children(scope);
  if (loops.empty()) return scope.kind.is_short ? scope.accesses : scope.strided_accesses;
  int count = 0;
  for (const size_t loop : loops) count += awkward_accesses(scopes_[loop]);
  return count;
}

void StepTree::choose_vector_loops(const Scope& scope) {
  const std::vector<size_t> loops = children(scope);
  if (scope.depth > 0 && !scope.kind.is_serial) {
    // Around reductions, a lane for each output is better than lanes along a strided or short axis.
    const bool only_reduces = std::ranges::all_of(loops, [&](size_t loop) { return scopes_[loop].kind.is_reduction; });
    const int inner = awkward_accesses(scope);
    if (loops.empty() ||
        (only_reduces && inner > 0 && (scope.kind.is_short ? scope.accesses + 1 : scope.strided_accesses) <= inner)) {
      entries_[scope.loop].step.immediate = kVectorLoop;
      return;
    }
  }
  for (const size_t loop : loops) choose_vector_loops(scopes_[loop]);
}

void StepTree::flatten(const Scope& scope, std::vector<uint32_t>& positions, KernelDescription& description) const {
  for (const Id id : scope.steps) {
    Step step = entries_[id].step;
    for (int i = 0; i < info(step.operation).arity; ++i) step.operands[i] = positions[step.operands[i]];
    positions[id] = description.steps.size();
    description.steps.push_back(step);
    if (!entries_[id].opens) continue;
    flatten(scopes_[*entries_[id].opens], positions, description);
    description.steps.push_back({Operation::end_loop, DType::i64});
  }
}

KernelDescription StepTree::finish() {
  choose_vector_loops(scopes_[0]);
  std::vector<uint32_t> positions(entries_.size());
  KernelDescription description;
  flatten(scopes_[0], positions, description);
  return description;
}

}  // namespace pliant
