#include <algorithm>
#include <unordered_set>
#include <utility>

#include "compiler/lowering/group.h"
#include "compiler/lowering/layout.h"
#include "compiler/passes/kernel_size.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/replacements.h"
#include "compiler/passes/users.h"

namespace pliant {
namespace {

// Fewer rows are still in cache for a kernel of their own, which other maps can share. So are a loop's, mostly.
constexpr int64_t kFewestEpilogueRows = 48;
constexpr int64_t kMostEpilogueArguments = 48;

// The length of a row of the sums, if the node's kernel takes an epilogue.
std::optional<Dim> columns_of_sums(const Node& node) {
  if ((node.op != Op::matmul && node.op != Op::convolve) || node.result().dtype() != DType::f32) return std::nullopt;
  const Value sums = node.result();
  if (node.op == Op::convolve) return sums.dim(-2) * sums.dim(-1);
  const bool is_plain = node.dims.size() <= 1 && product(std::span(sums.shape()).first(sums.rank() - 2)) == 1;
  const bool is_tall = sums.dim(-2).range().high >= kFewestEpilogueRows && !loop_around(node.parent);
  return is_plain && is_tall ? std::optional(sums.dim(-1)) : std::nullopt;
}

class EpilogueFusion {
 public:
  EpilogueFusion(Module& module, const Region& body) : module_(module), users_(body) {}

  // Each such node moves down to its map, but past nothing that may overwrite its operands.
  void visit(Region& region) {
    std::unordered_map<const Node*, int64_t> stretches;
    for (int64_t stretch = 0; const Node* node : region.nodes) {
      for (Region* inner : node->regions) visit(*inner);
      stretches[node] = stretch += !is_pure(node->op) && node->op != Op::check && node->op != Op::read;
    }
    std::unordered_map<const Node*, Node*> producers;  // By map.
    std::unordered_set<const Node*> dropped;
    for (Node* node : region.nodes) {
      const std::optional<Dim> columns = columns_of_sums(*node);
      const auto next_after = [&](const Node& last) -> Node* {
        Node* user = users_.only(last.result());
        const bool is_near = user && stretches.contains(user) && stretches.at(user) == stretches.at(node);
        return is_near && !producers.contains(user) && !dropped.contains(user) ? user : nullptr;
      };
      // The maps that follow become one.
      Node* finished = node;
      while (Node* map = columns ? next_after(*finished) : nullptr) {
        const Node* read = finished;
        if (map->op == Op::reshape) map = next_after(*(read = map));
        if (!map || !can_finish(*map, read->result(), *finished, *columns)) break;
        read_through(*map, *read, *finished);
        dropped.insert({read, finished});
        finished = map;
      }
      if (finished != node) producers[finished] = node;
    }
    for (Node* node : std::exchange(region.nodes, {})) {
      if (dropped.contains(node)) continue;
      if (producers.contains(node)) region.nodes.push_back(producers.at(node));
      region.nodes.emplace_back(node)->fused = producers.contains(node);
    }
  }

 private:
  // `map` reads `read`, which is the result of `earlier` or a reshape of that.
  bool can_finish(const Node& map, Value read, const Node& earlier, const Dim& columns) const {
    if (map.op != Op::map || map.result().dtype() != DType::f32 || has_reduction(map.body[0]) || can_fail(map))
      return false;
    const Dims& shape = map.result().shape();
    const std::vector<size_t> axes = loop_axes(shape);
    const KernelSize size = KernelSize::of(map) + (earlier.op == Op::map ? KernelSize::of(earlier) : KernelSize());
    return !axes.empty() && shape[axes.back()] == columns && product(shape) == product(earlier.result().shape()) &&
           size.is_within_limits() && size.arguments <= kMostEpilogueArguments && reads_in_order(map, read) &&
           has_even_rows(map.result(), axes.back());
  }

  // Whether each element of the map reads only the element of `sums` that has its own place.
  bool reads_in_order(const Node& map, Value sums) const {
    Dims own;
    for (const Dim& size : map.result().shape()) own.push_back(module_.dims.index(std::ssize(own), size));
    const Dim place = dense_layout(0, map.result().shape()).offset_of(own);
    bool holds = true;
    for_each_node(map.body[0], [&](const Expr& part) {
      if (!is_load(part) || part->tensor != sums) return;
      const std::optional<Dims> index = plain_index_of(part);
      holds &= index && dense_layout(0, sums.shape()).offset_of(*index) == place;
    });
    return holds;
  }

  // A part of a concat may lie where its rows are not evenly spaced.
  bool has_even_rows(Value result, size_t column_axis) const {
    return std::ranges::all_of(users_.of(result), [&](const Node* user) {
      return !user || user->op != Op::concat || std::cmp_equal(user->number, column_axis) ||
             is_dense(result.shape(), dense_layout(0, user->result().shape()).strides);
    });
  }

  // Makes `map` read the sums themselves.
  static void read_through(Node& map, const Node& read, const Node& earlier) {
    rewrite_loads(map, [&](const Expr& load) -> std::optional<Expr> {
      if (load->tensor != read.result()) return std::nullopt;
      Dims index = *plain_index_of(load);
      if (&read != &earlier)
        index = unravelled(dense_layout(0, load->tensor.shape()).offset_of(index), earlier.result().shape());
      int64_t next_index = map.result().rank();
      return earlier.op == Op::map ? element_of(earlier, index, next_index) : earlier.result()[index];
    });
    map.op = Op::map;  // Even if it only copies.
    if (earlier.op != Op::map) return;
    map.absorbed.push_back(earlier.source);
    map.absorbed.insert(map.absorbed.end(), earlier.absorbed.begin(), earlier.absorbed.end());
  }

  Module& module_;
  Users users_;
};

}  // namespace

void fuse_epilogues(Module& module) {
  for (const IrFunction& function : module.functions) EpilogueFusion(module, *function.body).visit(*function.body);
}

}  // namespace pliant
