#include "compiler/emit/placement.h"

#include <algorithm>
#include <unordered_set>

#include "compiler/emit/exclusive.h"
#include "compiler/emit/schedule.h"
#include "compiler/lowering/layout.h"

namespace pliant {
namespace {

using Kind = Placement::Kind;

bool is_alias(Value value) { return is_op(value, Op::view) || is_op(value, Op::reshape); }

// Only maps ever see a root that is not dense.
Layout relative_layout(Value value) {
  return is_op(value, Op::view) ? view_layout(*value.node(), relative_layout(value.node()->operands[0]))
                                : dense_layout(0, value.shape());
}

bool is_dense_from(Value value, int64_t axis) {
  const Dims strides = relative_layout(value).strides;
  return is_dense({value.shape().begin() + axis, value.shape().end()}, {strides.begin() + axis, strides.end()});
}

const Region* outside_branches(const Region* region) {
  while (region->owner && region->owner->op == Op::branch) region = region->owner->parent;
  return region;
}

class Placer {
 public:
  Placer(Module& module, Region& body, Placements& placements)
      : module_(module),
        body_(body),
        schedule_(body),
        placements_(placements),
        exclusive_(find_exclusive(module, body)) {}

  void run() {
    note_uses(body_);
    visit(body_);
    serve_yields(body_);
  }

 private:
  struct Uses {
    int64_t last = 0;
    int at_last = 0;
    int besides_maps = 0;
    int64_t first_write = saturating::kMax;
    std::vector<int64_t> moments;
  };

  void note_use(Value value, int64_t moment, bool by_map) {
    Uses& uses = uses_[root_of(value)];
    uses.at_last = moment == uses.last ? uses.at_last + 1 : 1;
    uses.last = uses.moments.emplace_back(moment);
    uses.besides_maps += !by_map || is_alias(value);
  }

  void note_uses(const Region& region) {
    for (const Node* node : region.nodes) {
      const int64_t moment = schedule_.of(*node).begin;
      for (const Value operand : node->operands) note_use(operand, moment, node->op == Op::map);
      for (const Value result : node->results) uses_[result].first_write = moment;
      for (const Region* inner : node->regions) note_uses(*inner);
    }
    for (const Value yield : region.yields) note_use(yield, schedule_.of(region).end, false);
  }

  void visit(Region& region) {
    std::vector<Node*> nodes;
    for (Node* node : region.nodes) {
      for (Region* inner : node->regions) visit(*inner);
      if (node->op == Op::branch) keep_results_in_place(*node);
      for (Region* inner : node->regions) serve_yields(*inner);
      out_ = {&region, &nodes, node->source, schedule_.of(*node).begin};
      serve_operands(*node);
      nodes.push_back(node);
    }
    region.nodes = std::move(nodes);
  }

  void serve_yields(Region& region) {
    out_ = {&region, &region.nodes, region.owner ? region.owner->source : 0, schedule_.of(region).end};
    for (size_t i = 0; i < region.yields.size(); ++i) serve_yield(region.owner, i, region.yields[i]);
  }

  // A carried value stays in its buffer through a branch whose arms pass it on, update it, or replace it unseen.
  void keep_results_in_place(const Node& branch) {
    std::unordered_set<size_t> taken;
    for (size_t i = 0; i < branch.results.size(); ++i) {
      const auto keeps = [&](const Region* arm, const Region* other) {
        const std::optional<Placement> current = current_carried_value(arm->yields[i], *arm);
        if (!current || is_boxed(module_, branch.results[i])) return false;
        const Value root = root_of(arm->yields[i]);
        const std::vector<int64_t>& uses = uses_[root].moments;
        const bool is_passed_on = root.region() != arm;
        if (is_passed_on && !schedule_.is_unused_after(root, uses, branch.parent, schedule_.of(branch).end))
          return false;
        const std::optional<Placement> theirs = current_carried_value(other->yields[i], *other);
        const bool agrees = theirs && theirs->index == current->index
                                ? is_passed_on || root_of(other->yields[i]).region() == other
                                : is_passed_on && Schedule::count_within(uses, schedule_.of(*other)) == 0;
        if (agrees && taken.insert(current->index).second) placements_.set(branch.results[i], *current);
        return agrees;
      };
      if (!keeps(branch.regions[0], branch.regions[1])) keeps(branch.regions[1], branch.regions[0]);
    }
  }

  void serve_operands(Node& node) {
    Values& x = node.operands;
    switch (node.op) {
      case Op::map:
      case Op::view:
      case Op::read:
      case Op::attention:
      case Op::pack: return;
      case Op::reshape:
        if (!is_dense_from(x[0], 0)) {
          // The copy takes over the reshape's users.
          const Uses users = uses_[root_of(x[0])];
          x[0] = copy_of(x[0]);
          uses_[x[0]] = {users.last, users.at_last, users.besides_maps, out_.moment};
        }
        return;
      case Op::library:
        for (Value& operand : x) make_dense_from(operand, 0);
        return;
      case Op::matmul:
      case Op::convolve:
        // The kernel moves from row to row in whole words.
        if (node.op == Op::matmul && x[0].dtype() == DType::u8) make_dense_from(x[0], 0);
        for (size_t i = 0; i < x.size(); ++i)
          make_dense_from(x[i], std::max<int64_t>(x[i].rank() - (i == 1 ? 3 : 1), 0));
        return;
      case Op::concat: return serve_concat(node);
      case Op::update: return serve_update(node);
      case Op::grow: return pass_box(x[0], node.result());
      case Op::loop:
        for (size_t i = 0; i < x.size(); ++i) serve_initial(node, i);
        for (size_t i = x.size(); has_early_exit(node) && i + 1 < node.results.size(); ++i)
          placements_.set(node.results[i], {Kind::boxed});
        return;
      default:
        for (Value& operand : x) box(operand);
    }
  }

  void serve_initial(Node& loop, size_t i) {
    Value& initial = loop.operands[i];
    if (is_boxed(module_, loop.results[i])) return pass_box(initial, loop.results[i]);
    // An inner loop that keeps the value in one buffer can use that of the outer loop.
    const bool stays = placements_.of(root_of(loop.regions[0]->yields[i])).kind != Kind::next;
    if (const std::optional<Placement> current =
            stays && is_consumable(initial) ? current_carried_value(initial, *out_.region) : std::nullopt)
      return placements_.set(loop.results[i], *current);
    place(initial, {Kind::initial, &loop, i}, is_consumable(initial) && is_ready(initial, initial));
  }

  void serve_concat(Node& concat) {
    const Value result = concat.result();
    Dim start = 0;
    for (Value& part : concat.operands) {
      const bool is_dense_part = is_dense(part.shape(), dense_layout(0, result.shape()).strides);
      const bool takes_strides = (is_op(part, Op::map) || is_op(part, Op::matmul)) && uses_[part].besides_maps == 1;
      place(part, {Kind::part, &concat, 0, start, !is_dense_part},
            (is_dense_part || takes_strides) && is_ready(part, result), result);
      start = start + part.dim(concat.number);
    }
  }

  void serve_update(Node& update) {
    Value& base = update.operands[0];
    if (is_op(base, Op::grow) || exclusive_.contains(update.result())) {
      pass_box(base, update.result());
      return placements_.set(update.result(), {Kind::grown});
    }
    if (const std::optional<Placement> current =
            is_consumable(base) ? current_carried_value(base, *out_.region) : std::nullopt)
      return placements_.set(update.result(), *current);
    place(base, {Kind::updated, &update}, is_consumable(base) && is_ready(base, base), update.result());
  }

  void serve_yield(const Node* owner, size_t i, Value& yield) {
    if (!owner) return box(yield);
    if (is_boxed(module_, owner->results[i])) return pass_box(yield, owner->results[i]);
    const std::optional<Placement> current = current_carried_value(yield, *out_.region);
    if (owner->op == Op::branch) {
      const Placement result = placements_.of(owner->results[i]);
      if (result.kind == Kind::in_place && current && current->index == result.index) return;
      return place(yield, {Kind::yielded, owner, i}, true);
    }
    if (i >= carried_count(*owner)) return place(yield, {Kind::scanned, owner, i}, true);
    if (!current || current->index != i) place(yield, {Kind::next, owner, i}, true);
  }

  // If `value` is all of a buffer that the innermost loop around `region` carries.
  std::optional<Placement> current_carried_value(Value value, const Region& region) const {
    const Value root = whole_root_of(value);
    if (!root || outside_branches(root.region()) != outside_branches(&region) || is_boxed(module_, root))
      return std::nullopt;
    if (root.node())
      return placements_.of(root).kind == Kind::in_place ? std::optional(placements_.of(root)) : std::nullopt;
    const Values& parameters = root.region()->parameters;
    return Placement{Kind::in_place, root.region()->owner,
                     static_cast<size_t>(std::ranges::find(parameters, root) - parameters.begin() - 1)};
  }

  // Whether nothing but the current node needs it any more.
  bool is_consumable(Value value) {
    const Value root = root_of(value);
    const Uses& uses = uses_[root];
    if (root.region() == out_.region) return uses.last == out_.moment && uses.at_last == 1;
    return Schedule::count_within(uses.moments, {out_.moment, out_.moment}) == 1 &&
           schedule_.is_unused_after(root, uses.moments, out_.region, out_.moment);
  }

  // Whether the size of `target` is known by the time that `value` is first written.
  bool is_ready(Value value, Value target) {
    const int64_t first_write = uses_[root_of(value)].first_write;
    bool ready = true;
    for (const Dim& size : target.shape())
      for_each_definer(module_, size, [&](Value definer) { ready &= schedule_.definition_of(definer) < first_write; });
    return ready;
  }

  // Whether the code that computes `root` can still be told where to put it.
  bool is_free(Value root) const {
    const Node* node = root ? root.node() : nullptr;
    if (!node || node->op == Op::constant || is_boxed(module_, root) || placements_.of(root).kind != Kind::own)
      return false;
    return node->op != Op::loop ||
           std::ranges::find(node->results, root) >= node->results.begin() + std::ssize(node->operands);
  }

  void place(Value& value, const Placement& placement, bool may_move, Value container = {}) {
    Value root = whole_root_of(value);
    if (!may_move || !is_free(root) || root.region() != out_.region) root = value = copy_of(value);
    placements_.set(root, placement);
    if (!container) return;
    const Uses inner = uses_[root];
    Uses& outer = uses_[container];
    outer.first_write = std::min(outer.first_write, inner.first_write);
    if (inner.last >= outer.last) {
      outer.at_last = inner.at_last + (inner.last == outer.last ? outer.at_last : 0);
      outer.last = inner.last;
    }
  }

  void box(Value& value) {
    Value root = whole_root_of(value);
    const Kind kind = root ? placements_.of(root).kind : Kind::own;
    if (kind == Kind::boxed || kind == Kind::grown || (root && is_boxed(module_, root))) return;
    if (!is_free(root)) root = value = copy_of(value);
    placements_.set(root, {Kind::boxed});
  }

  // Boxes a value whose object `heir` takes over. If that will be overwritten, nothing else may need it.
  void pass_box(Value& value, Value heir) {
    if (!exclusive_.contains(heir)) return box(value);
    if (!exclusive_.contains(value) || !is_consumable(value)) place(value, {Kind::boxed}, is_consumable(value));
  }

  void make_dense_from(Value& value, int64_t axis) {
    if (!is_dense_from(value, axis)) value = copy_of(value);
  }

  Value copy_of(Value value) {
    Dims index;
    for (const Dim& size : value.shape()) index.push_back(module_.dims.index(std::ssize(index), size));
    const SourceId source = value.node() ? value.node()->source : out_.source;
    Node& copy = *module_.new_node({.op = Op::map, .body = {value[index]}, .parent = out_.region, .source = source});
    refresh_operands(copy);
    out_.nodes->push_back(&copy);
    const Value result = module_.add_result(copy, value.type());
    uses_[result] = {.last = out_.moment, .at_last = 1, .first_write = out_.moment};
    return result;
  }

  Module& module_;
  Region& body_;
  Schedule schedule_;
  Placements& placements_;
  std::unordered_set<Value> exclusive_;
  std::unordered_map<Value, Uses> uses_;
  struct {
    Region* region;
    std::vector<Node*>* nodes;
    SourceId source;
    int64_t moment;
  } out_{};  // Where copies go.
};

}  // namespace

Value root_of(Value value) {
  while (is_alias(value)) value = value.node()->operands[0];
  return value;
}

Value whole_root_of(Value value) {
  for (; is_alias(value); value = value.node()->operands[0]) {
    if (!is_op(value, Op::view)) continue;
    const Value source = value.node()->operands[0];
    const Layout layout = view_layout(*value.node(), dense_layout(0, source.shape()));
    if (layout.address != 0 || !is_dense(value.shape(), layout.strides) ||
        product(value.shape()) != product(source.shape()))
      return {};
  }
  return value;
}

Placements place_tensors(Module& module) {
  Placements placements;
  for (const IrFunction& function : module.functions) Placer(module, *function.body, placements).run();
  return placements;
}

}  // namespace pliant
