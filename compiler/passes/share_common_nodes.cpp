#include <unordered_set>

#include "compiler/passes/passes.h"
#include "compiler/passes/replacements.h"

namespace pliant {
namespace {

class Sharing {
 public:
  void visit(Region& region) {
    std::vector<Node*> added;
    std::erase_if(region.nodes, [&](Node* node) {
      replacements_.apply(*node);
      for (Region* inner : node->regions) visit(*inner);
      if (!is_pure(node->op)) return false;
      const auto [earlier, is_new] = available_.insert(node);
      if (is_new) {
        added.push_back(node);
      } else {
        replacements_.add(node->result(), (*earlier)->result());
      }
      return !is_new;
    });
    replacements_.apply(region.yields);
    for (Node* node : added) available_.erase(node);
  }

 private:
  std::unordered_set<Node*, SameComputation, SameComputation> available_;
  Replacements replacements_;
};

}  // namespace

void share_common_nodes(Module& module) {
  for (const IrFunction& function : module.functions) Sharing().visit(*function.body);
}

}  // namespace pliant
