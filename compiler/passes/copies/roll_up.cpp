#include "compiler/passes/copies/roll_up.h"

#include <algorithm>
#include <cstring>
#include <ranges>
#include <unordered_set>

#include "compiler/operators/basic.h"
#include "compiler/passes/replacements.h"

namespace pliant {
namespace {

using From = Copies::Use::From;
using Place = Copies::Place;

void for_each_inner_use(const Module& module, const Node& node, const std::function<void(Value)>& visit) {
  for_each_use(module, node, visit);
  for (const Region* region : node.regions) {
    for (const Node* inner : region->nodes) for_each_inner_use(module, *inner, visit);
    std::ranges::for_each(region->yields, visit);
    for_each_definer(module, region->proceed, visit);
  }
}

void replace_in(Region& region, const Replacements& replacements) {
  for (Node* node : region.nodes) {
    replacements.apply(*node);
    for (Region* inner : node->regions) replace_in(*inner, replacements);
  }
  replacements.apply(region.yields);
}

class RollingUp {
 public:
  RollingUp(Module& module, const Patterns& patterns, const Copies& copies, JoinedSteps joined)
      : module_(module),
        patterns_(patterns),
        copies_(copies),
        joined_(joined),
        region_(*copies.steps[0][0]->parent),
        trips_(std::ssize(copies.steps)),
        b_(module, region_),
        carried_(copies.carried) {
    for (const std::vector<Node*>& step : copies.steps)
      for (const Node* node : step)
        if (node->op != Op::constant) members_.insert(node);
  }

  bool run() {
    find_wanted();
    std::vector<Node*> before, after;
    if (!divide(before, after)) return false;
    region_.nodes = std::move(before);
    b_.set_source(copies_.steps[0].back()->source);
    choose_results();
    const Values results = build_loop();
    const Replacements replacements = replacements_from(results);
    if (joined_.concat) join(results.back());
    region_.nodes.insert(region_.nodes.end(), after.begin(), after.end());
    replace_in(region_, replacements);
    return true;
  }

 private:
  Value at(size_t step, Place place) const { return copies_.steps[step][place.member]->results[place.result]; }

  // A view that others use stays outside as well, where it costs nothing.
  bool is_dropped(const Node* node) const {
    return members_.contains(node) && !(node->op == Op::view && wanted_.contains(node->result()));
  }

  void find_wanted() {
    wanted_.insert(region_.yields.begin(), region_.yields.end());
    for (const Node* node : std::views::reverse(region_.nodes)) {
      if (node == joined_.concat) {
        const auto first = node->operands.begin() + joined_.first;
        wanted_.insert(node->operands.begin(), first);
        wanted_.insert(first + trips_, node->operands.end());
      } else if (!is_dropped(node)) {
        for_each_inner_use(module_, *node, [&](Value value) { wanted_.insert(value); });
      }
    }
  }

  // The loop stands where its last node stood, so what uses its earlier nodes has to move behind it.
  bool divide(std::vector<Node*>& before, std::vector<Node*>& after) const {
    size_t end = 0;
    for (const std::vector<Node*>& step : copies_.steps) end = std::max(end, patterns_.of(step.back())->position + 1);
    std::unordered_set<const Node*> moved;
    for (Node* node : std::span(region_.nodes).first(end)) {
      bool uses_loop = false, uses_moved = false;
      for_each_inner_use(module_, *node, [&](Value value) {
        const bool has_moved = moved.contains(value.node());
        uses_loop |= has_moved || is_dropped(value.node());
        uses_moved |= has_moved && !members_.contains(value.node());
      });
      if (members_.contains(node) && uses_moved) return false;
      if (is_dropped(node)) continue;
      // What stays in front might rely on a check.
      if (uses_loop && node->op == Op::check) return false;
      (uses_loop ? after : before).push_back(node);
      if (uses_loop) moved.insert(node);
    }
    after.insert(after.end(), region_.nodes.begin() + end, region_.nodes.end());
    const auto is_member = [&](Value value) { return value && members_.contains(value.node()); };
    return std::ranges::none_of(copies_.initial, is_member) &&
           std::ranges::none_of(std::views::join(copies_.uses), is_member, &Copies::Use::value);
  }

  void choose_results() {
    for (size_t member = 0; member < copies_.uses.size(); ++member) {
      for (Place place{member}; place.result < copies_.steps[0][member]->results.size(); ++place.result) {
        const auto is_wanted = [&](int64_t step) {
          return wanted_.contains(at(step, place)) && is_dropped(at(step, place).node());
        };
        if (std::ranges::any_of(std::views::iota(int64_t{0}, trips_ - 1), is_wanted)) {
          scanned_.push_back(place);
        } else if (is_wanted(trips_ - 1) && std::ranges::count(carried_, place) == 0) {
          carried_.push_back(place);
        }
      }
    }
  }

  // The constants of one member, stacked.
  Value table_of(size_t member) {
    const Node& first = *copies_.steps[0][member];
    const Dims shape = inserted(first.result().shape(), 0, trips_);
    Node& table = *module_.new_node({.op = Op::constant,
                                     .tensor = Tensor::allocate(first.tensor.dtype(), *fixed_shape(shape)),
                                     .parent = &region_,
                                     .source = first.source});
    const int64_t bytes = first.tensor.byte_size();
    for (int64_t step = 0; step < trips_ && bytes > 0; ++step)
      std::memcpy(static_cast<char*>(table.tensor.data()) + step * bytes, copies_.steps[step][member]->tensor.data(),
                  bytes);
    return module_.add_result(*region_.nodes.emplace_back(&table), Type::tensor(first.result().dtype(), shape));
  }

  // The first step's node, as it is in step `counter`.
  Node copy_at(size_t member, const Dim& counter, const Values& uses, Node* stored = nullptr) {
    const Node& node = *copies_.steps[0][member];
    Dims offsets = patterns_.of(&node)->offsets;
    for (size_t i = 0; i < offsets.size(); ++i) offsets[i] = offsets[i] + counter * copies_.advances[member][i];
    Node copy{.op = node.op, .dims = node.dims, .text = node.text, .number = node.number, .source = node.source};
    if (stored)
      for (const Value result : node.results) copy.results.push_back(module_.add_result(*stored, result.type()));
    fill_from_pattern(copy, node, uses, offsets);
    return copy;
  }

  Values build_loop() {
    const std::vector<Node*>& first = copies_.steps[0];
    // Slices of one tensor need no loop to be joined.
    if (joined_.concat && first.size() == 1 && first[0]->op == Op::view && carried_.empty()) {
      return {b_.map(inserted(first[0]->result().shape(), 0, trips_), [&](const Dims& index) {
        const Dim step = module_.dims.counter(trips_);
        int64_t unused = 0;
        const Expr element = element_of(copy_at(0, step, {first[0]->operands[0]}), removed(index, 0), unused);
        return rewrite(element, {.leaf = [&](const Atom& leaf) {
                         return &leaf == step.as_atom() ? std::optional(index[0]) : std::nullopt;
                       }});
      })};
    }

    Values initial = copies_.initial, tables(first.size());
    for (const Place place : std::span(carried_).subspan(initial.size()))
      initial.push_back(fill(b_, at(0, place).shape(), constant_bits(at(0, place).dtype(), 0)));
    for (size_t member = 0; member < first.size(); ++member)
      if (first[member]->op == Op::constant) tables[member] = table_of(member);
    return b_.loop(trips_, initial, [&](const Dim& counter, const Values& carried) {
      const std::vector<Values> made = build_step(counter, carried, tables);
      Builder::Iteration iteration;
      for (const Place place : carried_) iteration.carried.push_back(made[place.member][place.result]);
      for (const Place place : scanned_) iteration.scans.push_back(made[place.member][place.result]);
      if (joined_.concat) iteration.scans.push_back(made.back()[0]);
      return iteration;
    });
  }

  // Gives the results of each member.
  std::vector<Values> build_step(const Dim& counter, const Values& carried, const Values& tables) {
    Region& body = *module_.definer(counter.as_atom()).region();
    std::vector<Values> made;
    for (size_t member = 0; member < tables.size(); ++member) {
      if (tables[member]) {
        made.push_back({pick(b_, tables[member], 0, counter)});
        continue;
      }
      Values uses;
      for (const Copies::Use& use : copies_.uses[member]) {
        uses.push_back(use.from == From::outside     ? use.value
                       : use.from == From::same_step ? made[use.place.member][use.place.result]
                                                     : carried[use.carried]);
      }
      Node& node = *body.nodes.emplace_back(module_.new_node({.op = copies_.steps[0][member]->op}));
      node = copy_at(member, counter, uses, &node);
      node.parent = &body;
      if (!node.body.empty()) refresh_operands(node);
      made.push_back(node.results);
    }
    return made;
  }

  Replacements replacements_from(const Values& results) {
    Replacements replacements;
    for (size_t i = 0; i < scanned_.size(); ++i) {
      for (int64_t step = 0; step < trips_; ++step)
        if (const Value value = at(step, scanned_[i]); wanted_.contains(value))
          replacements.add(value, pick(b_, results[carried_.size() + i], 0, step));
    }
    for (size_t i = 0; i < carried_.size(); ++i) {
      const Value last = at(trips_ - 1, carried_[i]);
      if (is_dropped(last.node()) && std::ranges::count(scanned_, carried_[i]) == 0) replacements.add(last, results[i]);
    }
    return replacements;
  }

  void join(Value stacked) {
    Node& concat = *joined_.concat;
    const auto first = concat.operands.begin() + joined_.first;
    const Dims shape = replaced(first->shape(), concat.number, first->dim(concat.number) * trips_);
    *first = b_.reshape(move_axis(b_, stacked, 0, concat.number), shape);
    concat.operands.erase(first + 1, first + trips_);
  }

  Module& module_;
  const Patterns& patterns_;
  const Copies& copies_;
  JoinedSteps joined_;
  Region& region_;
  int64_t trips_;
  Builder b_;
  std::unordered_set<const Node*> members_;  // Of all steps, without constants.
  std::unordered_set<Value> wanted_;         // By what is not in the loop.
  std::vector<Place> carried_, scanned_;
};

}  // namespace

bool roll_up(Module& module, const Patterns& patterns, const Copies& copies, JoinedSteps joined) {
  return RollingUp(module, patterns, copies, joined).run();
}

}  // namespace pliant
