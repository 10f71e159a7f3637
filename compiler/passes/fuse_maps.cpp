#include <algorithm>
#include <list>

#include "compiler/lowering/cost.h"
#include "compiler/lowering/group.h"
#include "compiler/passes/kernel_size.h"
#include "compiler/passes/passes.h"

namespace pliant {
namespace {

constexpr size_t kMaxOpenKernels = 8;
constexpr size_t kMaxMembers = 12;

bool reduces(const Node* map) { return has_reduction(map->body[0]); }

bool reduces_rows_worth_splitting(const Node* map) {
  return !loop_axes(map->result().shape()).empty() && reduces(map) && cost_of(*map).range().high >= kAlwaysInline;
}

// One loop nest for all of them, or a few passes over each row around a reduction.
bool is_good_kernel(const std::vector<Node*>& maps) {
  KernelSize size;
  for (const Node* map : maps) size = size + KernelSize::of(*map);
  if (maps.size() > kMaxMembers || !size.is_within_limits()) return false;
  const Group group(maps);
  if (group.stages.size() == 1) return true;
  // Threads split the shared loops, so a kernel with none runs on one thread.
  if (group.shared == 0 && std::ranges::any_of(maps, reduces_rows_worth_splitting)) return false;
  const auto is_row_or_less = [&](const Node* map) {
    return loop_axes(map->result().shape()).size() <= group.shared + 1;
  };
  return std::ranges::all_of(maps, is_row_or_less) && std::ranges::any_of(maps, reduces);
}

// Maps wait in open kernels until something else needs their results, so later maps can join them.
class RegionFusion {
 public:
  std::vector<Node*> run(const std::vector<Node*>& nodes) {
    for (size_t i = 0; i < nodes.size(); ++i) {
      const bool has_epilogue = nodes[i]->op != Op::map && i + 1 < nodes.size() && nodes[i + 1]->fused;
      if (has_epilogue) close_if([&](const Open& kernel) { return needs(*nodes[i + 1], kernel); });
      visit(*nodes[i]);
      if (has_epilogue) ordered_.push_back(nodes[++i]);
    }
    close_if([](const Open&) { return true; });
    return std::move(ordered_);
  }

 private:
  struct Open {
    std::vector<Node*> maps;
    std::vector<Node*> aliases;  // Views of the maps. They need no code, so they wait too.
  };

  static bool uses_any(const Node& node, const std::vector<Node*>& makers) {
    return std::ranges::any_of(node.operands,
                               [&](Value x) { return std::ranges::find(makers, x.node()) != makers.end(); });
  }
  static bool needs(const Node& node, const Open& kernel) {
    return uses_any(node, kernel.maps) || uses_any(node, kernel.aliases);
  }

  void visit(Node& node) {
    node.fused = false;
    if (node.op == Op::map) return add_map(node);
    if (node.op == Op::view || node.op == Op::reshape) {
      const auto kernel = std::ranges::find_if(open_, [&](const Open& open) { return needs(node, open); });
      if (kernel != open_.end()) return kernel->aliases.push_back(&node);
    }
    // Updates and control flow may overwrite what a waiting map reads.
    const bool is_barrier = node.op == Op::update || !node.regions.empty();
    close_if([&](const Open& kernel) { return is_barrier || needs(node, kernel); });
    ordered_.push_back(&node);
  }

  void add_map(Node& map) {
    close_if([&](const Open& kernel) { return uses_any(map, kernel.aliases); });
    Open joined{.maps = {&map}};
    for (auto kernel = open_.end(); kernel != open_.begin();) {
      --kernel;
      if (!needs(map, *kernel) && !is_sibling(map, *kernel)) continue;
      std::vector<Node*> maps = kernel->maps;
      maps.insert(maps.end(), joined.maps.begin(), joined.maps.end());
      if (!is_good_kernel(maps)) continue;
      joined.maps = std::move(maps);
      joined.aliases.insert(joined.aliases.end(), kernel->aliases.begin(), kernel->aliases.end());
      kernel = open_.erase(kernel);
    }
    const bool is_full = open_.size() >= kMaxOpenKernels;
    const Open* oldest = is_full ? &open_.front() : nullptr;
    close_if([&](const Open& kernel) { return &kernel == oldest || needs(map, kernel); });
    open_.push_back(std::move(joined));
  }

  // Maps of one shape that read the same tensor share its cache lines.
  static bool is_sibling(const Node& map, const Open& kernel) {
    const Node& last = *kernel.maps.back();
    return last.result().shape() == map.result().shape() &&
           std::ranges::find_first_of(map.operands, last.operands) != map.operands.end();
  }

  template <typename Predicate>
  void close_if(Predicate should_close) {
    open_.remove_if([&](const Open& kernel) {
      if (!should_close(kernel)) return false;
      for (Node* map : kernel.maps) ordered_.emplace_back(map)->fused = map != kernel.maps[0];
      ordered_.insert(ordered_.end(), kernel.aliases.begin(), kernel.aliases.end());
      return true;
    });
  }

  std::list<Open> open_;
  std::vector<Node*> ordered_;
};

void fuse(Region& region) {
  for (const Node* node : region.nodes)
    for (Region* inner : node->regions) fuse(*inner);
  region.nodes = RegionFusion().run(region.nodes);
}

}  // namespace

void fuse_maps(Module& module) {
  for (const IrFunction& function : module.functions) fuse(*function.body);
}

}  // namespace pliant
