// The loop nests of fused maps and of updates.
#include <algorithm>

#include "compiler/lowering/body_lowering.h"
#include "compiler/lowering/cost.h"

namespace pliant {
namespace {

// A long outer loop around one that may be empty gets no more passes than there are elements to write.
Dim without_idle_passes(const Dim& outer_extent, bool inner_may_be_empty, const Dim& elements) {
  return inner_may_be_empty && outer_extent.range().high >= kAlwaysInline ? min(outer_extent, elements) : outer_extent;
}

bool may_be_empty(const Atom* index) { return index->operands[0].range().low < 1; }

Dims indices_of(DimTable& table, const Dims& shape) {
  Dims index;
  for (const Dim& extent : shape) index.push_back(table.index(std::ssize(index), extent));
  return index;
}

Expr place_in(Value tensor, Exprs index) {
  return Expr({.operation = Operation::load, .type = tensor.dtype(), .operands = std::move(index), .tensor = tensor});
}

// Loop axes [first, end) of some maps, which run as one loop.
struct AxisRun {
  size_t first, end;
};

class MapNest {
 public:
  MapNest(DimTable& table, std::span<Node* const> maps, const LayoutOf& layout_of,
          const std::function<bool(Value)>& is_needed)
      : group_(maps), body_(layout_of, &group_) {
    for (const Node* map : maps) {
      Member& member = members_[map];
      const Dims index = indices_of(table, map->result().shape());
      for (const size_t axis : loop_axes(map->result().shape())) member.indices.push_back(index[axis].as_atom());
      if (is_needed(map->result()) || group_.reread.contains(map->result()))
        member.target = place_in(map->result(), {index.begin(), index.end()});
      all_.push_back(map);
    }
  }

  void build(KernelCall& call) {
    const std::vector<AxisRun> shared = merge_axes(all_, 0, group_.shared);
    for (const AxisRun& run : shared) {
      const Dim passes = run.first == 0 ? outer_passes(run) : extent(all_[0], run);
      const bool is_range = run.first == 0 && call.cost.range().high >= kAlwaysInline;
      if (is_range) call.range = passes;
      body_.open_loop(is_range ? extent(all_[0], run) : passes, {.is_range = is_range});
    }
    body_.mark_shared_loops();
    for (const std::vector<const Node*>& stage : group_.stages) build_stage(stage, shared);
    for (size_t i = 0; i < shared.size(); ++i) body_.close_loop();
    body_.finish(call);
  }

 private:
  struct Member {
    std::vector<const Atom*> indices;  // One for each loop axis.
    std::optional<Expr> target;        // If it is stored.
  };

  void build_stage(const std::vector<const Node*>& stage, std::vector<AxisRun> runs) {
    const std::vector<AxisRun> own = merge_axes(stage, group_.shared, members_[stage[0]].indices.size());
    for (const AxisRun& run : own) body_.open_loop(extent(stage[0], runs.emplace_back(run)), {});

    // Stores wait for the stage's last load, which lets those overlap.
    std::vector<BodyLowering::Id> values;
    for (const Node* map : stage) {
      begin(map, runs);
      body_.offer(map->result(), values.emplace_back(body_.lower(map->body[0])));
    }
    for (size_t i = 0; i < stage.size(); ++i) {
      begin(stage[i], runs);
      if (const std::optional<Expr>& target = members_[stage[i]].target) body_.store(*target, values[i]);
    }
    for (size_t i = 0; i < own.size(); ++i) body_.close_loop();
  }

  void begin(const Node* map, const std::vector<AxisRun>& runs) {
    const std::vector<const Atom*>& indices = members_[map].indices;
    std::vector<BodyLowering::MergedIndices> merged;
    merged.reserve(runs.size());
    for (const AxisRun& run : runs) merged.emplace_back(indices.begin() + run.first, indices.begin() + run.end);
    body_.begin(*map, merged);
  }

  Dim extent(const Node* map, const AxisRun& run) {
    Dim total = 1;
    for (size_t axis = run.first; axis < run.end; ++axis) total = total * members_[map].indices[axis]->operands[0];
    return total;
  }

  Dim outer_passes(const AxisRun& run) {
    Dim stored = 0;
    bool inner_may_be_empty = true;
    for (const Node* map : all_) {
      const Member& member = members_[map];
      if (!member.target) continue;
      stored = stored + product(map->result().shape());
      inner_may_be_empty &= std::ranges::any_of(std::span(member.indices).subspan(run.end), may_be_empty);
    }
    return without_idle_passes(extent(all_[0], run), inner_may_be_empty, stored);
  }

  std::vector<AxisRun> merge_axes(const std::vector<const Node*>& maps, size_t first, size_t end) {
    std::vector<AxisRun> runs;
    for (size_t axis = first; axis < end; ++axis) {
      const auto allows_merge = [&](const Node* map) {
        const Member& member = members_[map];
        const Atom *outer = member.indices[axis - 1], *inner = member.indices[axis];
        return body_.can_merge(map, map->body[0], outer, inner) &&
               (!member.target || body_.can_merge(nullptr, *member.target, outer, inner));
      };
      if (axis > first && std::ranges::all_of(maps, allows_merge)) {
        runs.back().end = axis + 1;
      } else {
        runs.push_back({axis, axis + 1});
      }
    }
    return runs;
  }

  Group group_;
  BodyLowering body_;
  std::vector<const Node*> all_;
  std::unordered_map<const Node*, Member> members_;
};

// Whether the iterations along `index` write different elements, and read none of each other's.
bool are_independent(const Node& update, const Atom* index) {
  const std::span<const Expr> target = std::span(update.body).subspan(1);
  const auto moving = std::ranges::find_if(target, [&](const Expr& position) {
    return position.dim() && coefficient_of(position->dim, index) == 1 && !(position->dim - index->self).has_index();
  });
  bool independent = moving != target.end();
  for (const Expr& expr : update.body)
    for_each_node(expr, [&](const Expr& part) {
      if (independent && is_load(part) && part->tensor == update.result())
        independent = part->operands[moving - target.begin()] == *moving;
    });
  return independent;
}

void build_update(DimTable& table, const Node& update, const LayoutOf& layout_of, KernelCall& call) {
  BodyLowering body(layout_of, nullptr);
  const Dims index = indices_of(table, update.dims);
  const std::vector<size_t> axes = loop_axes(update.dims);
  std::vector<BodyLowering::MergedIndices> indices;
  for (const size_t axis : axes) {
    const Atom* atom = indices.emplace_back(1, index[axis].as_atom())[0];
    const auto is_inner_and_may_be_empty = [&](size_t other) {
      return other > axis && may_be_empty(index[other].as_atom());
    };
    const bool may_idle = axis == axes.front() && std::ranges::any_of(axes, is_inner_and_may_be_empty);
    body.open_loop(without_idle_passes(update.dims[axis], may_idle, product(update.dims)),
                   {.is_serial = axis != axes.back() || !are_independent(update, atom)});
  }
  body.begin(update, indices);
  const Expr target = place_in(update.result(), {update.body.begin() + 1, update.body.end()});
  body.store(target, body.lower(update.body[0]));
  for (size_t i = 0; i < axes.size(); ++i) body.close_loop();
  body.finish(call);
}

}  // namespace

KernelCall describe_kernel(DimTable& table, std::span<Node* const> nodes, const LayoutOf& layout_of,
                           const std::function<bool(Value)>& is_needed) {
  KernelCall call;
  for (const Node* node : nodes) call.cost = call.cost + cost_of(*node);
  if (nodes[0]->op == Op::update) {
    build_update(table, *nodes[0], layout_of, call);
  } else {
    MapNest(table, nodes, layout_of, is_needed).build(call);
  }
  if (call.cost.range().high < kAlwaysInline) call.cost = 0;
  const size_t checks = call.sources.size();
  for (const Node* node : nodes) {
    call.sources.push_back(node->source);
    call.sources.insert(call.sources.end(), node->absorbed.begin(), node->absorbed.end());
  }
  std::sort(call.sources.begin() + checks, call.sources.end());
  call.sources.erase(std::unique(call.sources.begin() + checks, call.sources.end()), call.sources.end());
  return call;
}

}  // namespace pliant
