#include <algorithm>

#include "compiler/lowering/cost.h"
#include "compiler/operators/basic.h"
#include "compiler/passes/edit.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/stacked_matmul.h"

namespace pliant {
namespace {

// With more rows than this a step's matmul runs at full speed anyway.
constexpr int64_t kFewRows = 16;
// A chunk has rows enough to be worth a pass over the weights, or more if they are short. Its results stay in cache.
constexpr int64_t kChunkRows = 128, kChunkElements = 1 << 16;

const Dim& counter_of(const Region& body) { return symbol_of(body.parameters[0]); }

bool is_step_slice(const Module& module, const Region& body, Value x) {
  const Atom* counter = counter_of(body).as_atom();
  const auto moves = [&](const Expr& position) { return coefficient_of(position->dim, counter).value_or(0) != 0; };
  return is_op(x, Op::view) && std::ranges::any_of(x.node()->body[0]->operands, moves) &&
         std::ranges::none_of(x.shape(), [&](const Dim& size) { return size.mentions(counter); }) &&
         needs_nothing_from(module, body, *x.node(), [&](Value used) { return used == body.parameters[0]; });
}

bool is_worth_hoisting(const Module& module, const Node& matmul) {
  const Value x = matmul.operands[0];
  const bool is_tiny = matmul.dims.empty() && are_tiny_weights(matmul.operands[1]);
  return !is_tiny && x.rank() == 2 && std::ranges::count(matmul.operands, x) == 1 && x.dim(0).range().low <= kFewRows &&
         is_step_slice(module, *matmul.parent, x) &&
         needs_nothing_from(module, *matmul.parent, matmul, [&](Value used) { return used == x; });
}

// A matmul for several steps at once. The first chunk is made before the loop, which carries it and makes the others.
class ChunkedMatmul {
 public:
  explicit ChunkedMatmul(const Node& matmul)
      : matmul_(matmul),
        loop_(*matmul.parent->owner),
        trips_(max(loop_.dims[0], 0)),
        rows_(matmul.result().dim(0)),
        columns_(matmul.result().dim(1)) {
    const int64_t chunk_rows = std::max(kChunkRows, kChunkElements / std::max<int64_t>(columns_.range().high, 1));
    const Dim most = max(floor_div(chunk_rows, max(rows_, 1)), 1);
    is_one_chunk_ = proves_less_equal(trips_, most);
    steps_ = is_one_chunk_ ? trips_ : clamp(ceil_div(trips_, max(ceil_div(trips_, most), 1)), 0, chunk_rows);
  }

  void begin(Builder& outside) {
    chunk_ = multiply(outside, 0);
    if (is_one_chunk_) return;
    place_ = carried_count(loop_);
    chunk_ = add_carried(outside.module(), loop_, chunk_);
  }

  Value for_this_step(Builder& inside) const {
    const Dim counter = counter_of(*matmul_.parent);
    if (is_one_chunk_) return narrow_axis(inside, chunk_, 0, counter * rows_, rows_);
    // Chunks have one size, so the last may begin a few steps early.
    const Dim due = floor_div(counter, steps_) * steps_, first = min(due, trips_ - steps_);
    const Value chunk = inside.branch(
        equal(due, max(counter, 1)), [&] { return Values{multiply(inside, first)}; },
        [&] { return Values{chunk_}; })[0];
    matmul_.parent->yields[place_] = chunk;
    return narrow_axis(inside, chunk, 0, (counter - first) * rows_, rows_);
  }

 private:
  Value multiply(Builder& b, const Dim& first) const {
    b.set_source(matmul_.source);
    const Value x = matmul_.operands[0];
    const Atom* counter = counter_of(*matmul_.parent).as_atom();
    const Value slices = b.map({steps_, rows_, x.dim(1)}, [&](const Dims& i) {
      return rewrite(x[{i[1], i[2]}], {.leaf = [&](const Atom& leaf) {
                       return &leaf == counter ? std::optional(first + i[0]) : std::nullopt;
                     }});
    });
    const Value addend = matmul_.operands.size() > 2 ? matmul_.operands[2] : Value();
    return stacked_matmul(b, matmul_, slices, matmul_.operands[1], addend);
  }

  const Node& matmul_;
  Node& loop_;
  Dim trips_, rows_, columns_;
  Dim steps_;  // In a chunk.
  bool is_one_chunk_;
  Value chunk_;       // As the loop's body sees it.
  size_t place_ = 0;  // Among the carried values.
};

}  // namespace

void hoist_step_products(Module& module) {
  std::unordered_map<const Node*, ChunkedMatmul> hoisted;
  edit_nodes(module, [&](const Node& loop, Builder& b, Replacements&) {
    if (loop.op != Op::loop || has_early_exit(loop)) return;
    for (const Node* node : loop.regions[0]->nodes) {
      // What follows a check that stayed in the loop may rely on it.
      if (node->op == Op::check) return;
      if (node->op == Op::matmul && is_worth_hoisting(module, *node))
        hoisted.try_emplace(node, *node).first->second.begin(b);
    }
  });
  if (hoisted.empty()) return;
  edit_nodes(module, [&](const Node& node, Builder& b, Replacements& replacements) {
    if (const auto found = hoisted.find(&node); found != hoisted.end())
      replacements.add(node.result(), found->second.for_this_step(b));
  });
}

}  // namespace pliant
