#include "compiler/lowering/group.h"

#include <algorithm>
#include <utility>

namespace pliant {
namespace {

Dims loop_extents(Value value) {
  Dims extents = value.shape();
  std::erase(extents, Dim(1));
  return extents;
}

// On how many leading loop axes the load reads the very element that `reader` is at.
size_t aligned_axes(const Node& reader, const Expr& load) {
  const std::vector<size_t> theirs = loop_axes(load->tensor.shape()), ours = loop_axes(reader.result().shape());
  size_t count = 0;
  for (; count < std::min(theirs.size(), ours.size()); ++count) {
    const Atom* index = load->operands[theirs[count]].dim().value_or(0).as_atom();
    if (!index || index->kind != AtomKind::index || std::cmp_not_equal(index->number, ours[count]) ||
        index->operands[0] != load->tensor.shape()[theirs[count]])
      break;
  }
  return count;
}

bool is_aligned(const Node& reader, const Expr& load) {
  return aligned_axes(reader, load) == loop_extents(load->tensor).size();
}

}  // namespace

std::vector<size_t> loop_axes(const Dims& shape) {
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (shape[axis] != 1) axes.push_back(axis);
  return axes;
}

Group::Group(std::span<Node* const> maps) {
  const Dims first = loop_extents(maps[0]->result());
  shared = first.size();
  std::vector<std::pair<const Node*, Expr>> inner_loads;
  for (const Node* map : maps) {
    const Dims extents = loop_extents(map->result());
    shared = std::min<size_t>(shared, std::ranges::mismatch(first, extents).in1 - first.begin());
    bool continues_stage = !stages.empty() && loop_extents(stages.back()[0]->result()) == extents;
    if (!stages.empty()) {
      for_each_node(map->body[0], [&](const Expr& part) {
        if (!is_load(part) || !stage_of.contains(part->tensor)) return;
        inner_loads.emplace_back(map, part);
        shared = std::min(shared, aligned_axes(*map, part));
        if (stage_of.at(part->tensor) + 1 == stages.size() && !is_aligned(*map, part)) continues_stage = false;
      });
    }
    if (!continues_stage) stages.emplace_back();
    stages.back().push_back(map);
    stage_of[map->result()] = stages.size() - 1;
  }
  for (const auto& [map, load] : inner_loads)
    if (!forwards(*map, load)) reread.insert(load->tensor);
}

bool Group::forwards(const Node& member, const Expr& load) const {
  const auto found = stage_of.find(load->tensor);
  return found != stage_of.end() && is_aligned(member, load) &&
         (found->second == stage_of.at(member.result()) || loop_extents(load->tensor).size() == shared);
}

bool Group::can_overwrite(Value later, Value earlier) const {
  const size_t stage = stage_of.at(later);
  const std::vector<size_t> axes = loop_axes(earlier.shape());
  const bool is_earlier = !stage_of.contains(earlier) || stage_of.at(earlier) < stage;
  if (later.type() != earlier.type() || !is_earlier || axes.size() != shared + 1) return false;
  bool is_done_in_time = true;
  for (const auto& entry : stage_of) {
    const Node& reader = *entry.first.node();
    for_each_node(reader.body[0], [&](const Expr& part) {
      if (!is_load(part) || part->tensor != earlier) return;
      // A load outside the stage's own loops would be taken for the same load after the row has changed.
      const Atom* position = part->operands[axes.back()].dim().value_or(0).as_atom();
      is_done_in_time &=
          position && position->kind == AtomKind::index && aligned_axes(reader, part) >= shared &&
          (shared == 0 || std::cmp_greater(position->number, loop_axes(reader.result().shape())[shared - 1])) &&
          (entry.second < stage || (entry.second == stage && is_aligned(reader, part)));
    });
  }
  return is_done_in_time;
}

std::span<Node* const> kernel_at(std::span<Node* const> nodes, size_t first) {
  size_t end = first + 1;
  while (end < nodes.size() && nodes[end]->fused) ++end;
  return nodes.subspan(first, end - first);
}

}  // namespace pliant
