#include "compiler/stateful/time_axis.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "compiler/stateful/fraction.h"
#include "vm/core/error.h"

namespace pliant::stateful {
namespace {

class TimeFinder {
 public:
  explicit TimeFinder(Module& module) : module_(module), body_(*module.functions.front().body) {}

  const Atom* find() {
    for_each_node(body_, [&](const Node& node) {
      if (node.op == Op::loop && carried_count(node) > 0) note(node, node.dims[0], "loops over");
    });
    if (!time_) {
      for (const Node* node : body_.nodes) note_batch(*node);
      for (const Node* node : body_.nodes) note_neighbours(*node);
    }
    if (!time_)
      throw Error(ErrorCode::unsupported,
                  "the model cannot be stateful: it has no recurrent layer or window that runs over a size of its "
                  "input\n  if the number of steps is declared as fixed, give the input a shape that leaves it free");
    return time_;
  }

 private:
  std::vector<const Atom*> input_sizes_in(const Dim& dim) {
    std::vector<const Atom*> sizes;
    for (const Atom* leaf : dim.leaves()) {
      if (leaf->kind != AtomKind::symbol) continue;
      if (!behind_.contains(leaf)) {
        const Value definer = module_.definer(leaf);
        const bool is_input = !definer.node() && definer.region() == &body_;
        behind_[leaf] = is_input ? std::vector{leaf} : input_sizes_in(formula_behind(module_, *leaf).value_or(0));
      }
      for (const Atom* size : behind_[leaf])
        if (std::ranges::count(sizes, size) == 0) sizes.push_back(size);
    }
    return sizes;
  }

  void note(const Node& node, const Dim& extent, std::string_view verb) {
    for (const Atom* size : input_sizes_in(extent)) {
      if (time_ && time_ != size)
        throw Error(ErrorCode::unsupported,
                    "the model cannot be stateful: {} {} {}, but time is taken to be {}\n  if those are one size, give "
                    "the inputs shapes in which they have one name, and if not, give the one that is not time a number",
                    module_.sources[node.source], verb, size->self, time_->self);
      time_ = size;
    }
  }

  void note_slide(const Node& node, const Dim& extent) {
    const std::vector<const Atom*> sizes = input_sizes_in(extent);
    if (sizes.size() == 1 && !batches_.contains(sizes[0])) note(node, extent, "slides along");
  }

  // The free sizes along which a convolution has more than one position in its window, or skips or pads some.
  Dims windowed_sizes(const Node& node) {
    Dims sizes;
    for (int64_t axis = 2; node.op == Op::convolve && axis + 1 < node.operands[0].rank(); ++axis) {
      const Sliding along = window_of(node)[axis - 2];
      const Dim& size = node.operands[0].dim(axis);
      if ((along.taps != 1 || along.stride != 1 || along.before != 0) && input_sizes_in(size).size() == 1)
        sizes.push_back(size);
    }
    return sizes;
  }

  // Models also fold other axes into the batch of such a convolution, which would pass for a stride along it.
  void note_batch(const Node& node) {
    if (windowed_sizes(node).empty()) return;
    if (const auto sizes = input_sizes_in(node.operands[0].dim(0)); sizes.size() == 1) batches_.insert(sizes[0]);
  }

  void note_neighbours(const Node& node) {
    for (const Dim& size : windowed_sizes(node)) note(node, size, "slides along");
    if (node.op == Op::concat) note_slide(node, node.result().dim(node.number));
    if (node.op == Op::attention) note_slide(node, node.operands[1].dim(-2));
    if (node.op == Op::matmul && node.result().dim(-1) == node.result().dim(-2))
      note_slide(node, node.result().dim(-1));
    if (node.op == Op::reshape)
      for (const Dim& size : node.result().shape())
        if (const Atom* atom = size.as_atom(); atom && atom->kind == AtomKind::floor_div) note_slide(node, size);
    for (const Expr& body : node.body)
      for_each_node(body, [&](const Expr& part) {
        for (size_t axis = 0; is_load(part) && axis < index_of(part).size(); ++axis)
          note_position(node, part->operands[axis], part->tensor.dim(axis));
      });
  }

  // Reading an axis other than one to one, by an index that runs over a size of an input.
  void note_position(const Node& node, const Expr& position, const Dim& size) {
    for_each_node(position, [&](const Expr& part) {
      for (const Atom* leaf : part->dim.leaves()) {
        if (leaf->kind != AtomKind::index) continue;
        const Dim& extent = leaf->operands[0];
        const std::vector<const Atom*> sizes = input_sizes_in(extent);
        if (sizes.size() != 1 || std::ranges::count(input_sizes_in(size), sizes[0]) == 0) continue;
        const bool is_a_part = extent == sizes[0]->self && size != extent && divide_exactly(size, extent);
        const bool is_broadcast = part->dim == leaf->self * not_equal(size, 1);
        const bool is_in_step = position.dim() == leaf->self && extent == size;
        if (!is_a_part && !is_broadcast && !is_in_step) note_slide(node, extent);
      }
    });
  }

  Module& module_;
  const Region& body_;
  const Atom* time_ = nullptr;
  std::unordered_set<const Atom*> batches_;
  std::unordered_map<const Atom*, std::vector<const Atom*>> behind_;
};

}  // namespace

const Atom* find_time(Module& module) { return TimeFinder(module).find(); }

}  // namespace pliant::stateful
