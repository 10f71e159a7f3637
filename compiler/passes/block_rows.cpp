#include <numeric>
#include <utility>

#include "compiler/lowering/layout.h"
#include "compiler/operators/basic.h"
#include "compiler/passes/edit.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/row_chain.h"
#include "compiler/passes/users.h"
#include "ops/matrix/matrix_kernels.h"

namespace pliant {
namespace {

constexpr int64_t kMostUnblockedRows = 96;
// Each block reads all the weights, so they have to stay in cache too. Smaller ones are done too soon to repay a loop.
constexpr int64_t kFewestWeightBytes = 32 << 10, kMostWeightBytes = 1 << 20;
constexpr int64_t kFewestScores = 1 << 16;

bool has_small_integer_weights(const Node& matmul) {
  const Value weights = matmul.operands[1];
  const int64_t bytes = is_op(weights, Op::constant) ? weights.node()->tensor.size() * size_of(weights.dtype()) : 0;
  return matmul.result().dtype() == DType::i32 && bytes >= kFewestWeightBytes && bytes <= kMostWeightBytes;
}

bool may_give_many_scores(const Node& matmul) {
  return matmul.result().dtype() == DType::f32 && !is_op(matmul.operands[1], Op::constant) && matmul.dims.size() <= 1 &&
         product(matmul.result().shape()).range().high >= kFewestScores;
}

// Along each leading axis of a matmul: the size of a block, and how many there are.
struct Blocks {
  Dims extents, counts;
};

// Computes a chain in a loop over blocks of its rows. In a block, each member has one axis for the rows, its first.
// Blocks have one size, so the last of a matrix repeats that matrix's last row a few times.
class BlockedChain {
 public:
  BlockedChain(Builder& b, const RowChain& chain, const Users& users, const Blocks& blocks)
      : b_(b),
        chain_(chain),
        users_(users),
        extents_(blocks.extents),
        counts_(blocks.counts),
        rows_(product(extents_)) {}

  // Replaces the members that hold elements. The views among them are left to look at the replacements.
  void build(Replacements& replacements) {
    std::vector<const Node*> stored;
    std::ranges::copy_if(chain_.members, back_inserter(stored), [](const Node* node) { return !is_alias(*node); });
    const Values scans = b_.loop(product(counts_), {}, [&](const Dim& counter, const Values&) {
      starts_ = unravelled(counter, counts_);
      for (size_t axis = 0; axis < starts_.size(); ++axis) starts_[axis] = starts_[axis] * extents_[axis];
      for (const Node* member : chain_.members) blocks_[member->result()] = block_of_member(*member);
      Builder::Iteration iteration;
      for (const Node* node : stored) iteration.scans.push_back(blocks_.at(node->result()));
      return iteration;
    });
    for (size_t i = 0; i < stored.size(); ++i) replacements.add(stored[i]->result(), whole(*stored[i], scans[i]));
  }

  static bool is_alias(const Node& node) { return node.op == Op::view || node.op == Op::reshape; }

 private:
  // Where a row of the block is in the whole, along each leading axis.
  Dims place_of(const Dim& row) const {
    Dims place = unravelled(row, extents_);
    for (size_t axis = 0; axis < place.size(); ++axis) place[axis] = starts_[axis] + place[axis];
    place.back() = min(place.back(), chain_.leading.back() - 1);
    return place;
  }

  Dims block_shape(Value member) const {
    return joined({rows_}, within_row<Dim>(member.shape(), chain_.row_axes.at(member)));
  }

  Value block_of_member(const Node& node) {
    b_.set_source(node.source);
    if (node.op == Op::reshape) return b_.reshape(blocks_.at(node.operands[0]), block_shape(node.result()));
    return node.op == Op::matmul ? block_of_matmul(node) : block_of_map(node);
  }

  Value block_of_map(const Node& map) {
    const Dims& shape = map.result().shape();
    const RowChain::RowAxes& row_axes = chain_.row_axes.at(map.result());
    std::vector<size_t> all_axes(shape.size());
    std::iota(all_axes.begin(), all_axes.end(), 0);
    const std::vector<size_t> other_axes = within_row<size_t>(all_axes, row_axes);
    const Value block = b_.map(block_shape(map.result()), [&](const Dims& i) {
      Dims index(shape.size());
      for (size_t n = 0; n < other_axes.size(); ++n) index[other_axes[n]] = i[1 + n];
      const Dims place = place_of(i[0]);
      for (size_t lead = 0; lead < place.size(); ++lead) {
        Dims sizes;
        for (const size_t axis : row_axes[lead]) sizes.push_back(shape[axis]);
        const Dims parts = unravelled(place[lead], sizes);
        for (size_t n = 0; n < parts.size(); ++n) index[row_axes[lead][n]] = parts[n];
      }
      const auto from_block = [&](const Expr& load) -> std::optional<Expr> {
        if (!blocks_.contains(load->tensor)) return std::nullopt;
        const Value source = blocks_.at(load->tensor);
        Exprs at = inserted(within_row(index_of(load), chain_.row_axes.at(load->tensor)), 0, i[0]);
        return load->operation == Operation::load ? source.at(at) : load_if(load->operands.back(), source, at);
      };
      int64_t next_index = std::ssize(i);
      return rewrite(element_of(map, index, next_index), {.load = from_block});
    });
    if (is_op(block, Op::map)) block.node()->absorbed = map.absorbed;
    return block;
  }

  // The block's rows of a matrix from outside. A map that only makes that matrix, by quantizing say, is computed here.
  Value rows_from(Value matrix) {
    const auto has_one_use = [&](Value x) { return users_.of(x).size() == 1; };
    const bool is_reshaped = is_op(matrix, Op::reshape) && has_one_use(matrix) && matrix.rank() == 2 &&
                             matrix.node()->operands[0].rank() > 1 &&
                             matrix.node()->operands[0].dim(-1) == matrix.dim(-1);
    const Value source = is_reshaped ? matrix.node()->operands[0] : matrix;
    const bool is_computed = is_op(source, Op::map) && has_one_use(source) &&
                             source.region() == chain_.members[0]->parent && !can_fail(*source.node());
    const SourceId outer = b_.source();
    if (is_computed) b_.set_source(source.node()->source);
    const Value rows = b_.map({rows_, matrix.dim(-1)}, [&](const Dims& i) {
      const Dims place = place_of(i[0]);
      if (!is_computed) return matrix[joined(place, {i[1]})];
      const Dims row = is_reshaped ? unravelled(place[0], removed(source.shape(), source.rank() - 1)) : place;
      int64_t next_index = std::ssize(i);
      return element_of(*source.node(), joined(row, {i[1]}), next_index);
    });
    b_.set_source(outer);
    return rows;
  }

  Value block_of_matmul(const Node& matmul) {
    const auto rows_of = [&](Value matrix) {
      return b_.reshape(blocks_.contains(matrix) ? blocks_.at(matrix) : rows_from(matrix),
                        joined(extents_, {matrix.dim(-1)}));
    };
    const Value all_weights = matmul.operands[1];
    Dims shape = all_weights.shape();
    std::copy(extents_.begin(), extents_.end() - 1, shape.begin());
    const Value weights = b_.map(shape, [&](Dims index) {
      for (size_t axis = 0; axis + 1 < starts_.size(); ++axis) index[axis] = starts_[axis] + index[axis];
      return all_weights[index];
    });
    const Value rows = rows_of(matmul.operands[0]);
    const Value addend = matmul.operands.size() > 2 ? rows_of(matmul.operands[2]) : Value();
    const Value block = b_.packed_matmul(rows, weights, matmul.result().dim(-1), addend, matmul.dims);
    block.node()->absorbed = matmul.absorbed;
    return b_.reshape(block, block_shape(matmul.result()));
  }

  Value whole(const Node& member, Value scan) {
    b_.set_source(member.source);
    const Dims& shape = member.result().shape();
    const RowChain::RowAxes& row_axes = chain_.row_axes.at(member.result());
    const Value rows = b_.reshape(scan, replaced(removed(scan.shape(), 0), 0, scan.dim(0) * scan.dim(1)));
    const Dims padded = replaced(chain_.leading, std::ssize(counts_) - 1, counts_.back() * extents_.back());
    return b_.map(shape, [&](const Dims& index) {
      Dim row = 0;
      for (size_t lead = 0; lead < padded.size(); ++lead)
        row = row * padded[lead] + row_position(shape, index, row_axes[lead]);
      return rows[joined({row}, within_row<Dim>(index, row_axes))];
    });
  }

  Builder& b_;
  const RowChain& chain_;
  const Users& users_;
  Dims extents_, counts_;
  Dim rows_;
  Dims starts_;  // Of the block at hand.
  std::unordered_map<Value, Value> blocks_;
};

class RowBlocker {
 public:
  RowBlocker(Module& module, Region& body) : module_(module), body_(body), users_(body) {}

  void run() {
    visit(body_);
    body_.nodes.insert(body_.nodes.begin(), first_nodes_.begin(), first_nodes_.end());
  }

 private:
  void visit(Region& region) {
    std::vector<Node*> nodes = std::exchange(region.nodes, {});
    Builder b(module_, region);
    for (size_t at = 0; at < nodes.size();) {
      const std::span<Node*> rest = std::span(nodes).subspan(at);
      replacements_.apply(*rest[0]);
      const std::optional<RowChain> chain = chain_at(rest);
      if (!chain) {
        for (Region* inner : rest[0]->regions) visit(*inner);
        region.nodes.push_back(nodes[at++]);
        continue;
      }
      // Those that came after the matmul are left as they are, and are not looked at again.
      for (Node* node : rest.first(chain->length())) replacements_.apply(*node);
      std::ranges::copy(chain->independent, back_inserter(region.nodes));
      BlockedChain(b, *chain, users_, blocks_for(*rest[0], region)).build(replacements_);
      const auto is_done = [&](Node* node) {
        return std::ranges::count(chain->independent, node) > 0 ||
               (std::ranges::count(chain->members, node) > 0 && !BlockedChain::is_alias(*node));
      };
      at += std::ranges::stable_partition(rest.first(chain->length()), is_done).begin() - rest.begin();
    }
    replacements_.apply(region.yields);
  }

  std::optional<RowChain> chain_at(std::span<Node*> nodes) {
    const Node& first = *nodes[0];
    if (first.op != Op::matmul || first.result().dim(-2).range().high <= kMostUnblockedRows) return std::nullopt;
    const bool is_attention = may_give_many_scores(first);
    if (!is_attention && !has_small_integer_weights(first)) return std::nullopt;
    RowChain chain(module_, nodes, is_attention);
    int64_t readers = 0, matmuls = 0;
    for (const Node* member : chain.members) {
      readers += std::ranges::count(member->operands, first.result());
      matmuls += member->op == Op::matmul;
    }
    const bool keeps_sums_to_itself = readers > 0 && readers == std::ssize(users_.of(first.result()));
    return keeps_sums_to_itself && (!is_attention || matmuls > 1) ? std::optional(std::move(chain)) : std::nullopt;
  }

  // Blocks that the inputs' sizes decide are chosen once and first, so that they share memory with all else.
  Blocks blocks_for(const Node& matmul, Region& region) {
    const Dims& shape = matmul.result().shape();
    const Dims sizes = joined(Dims(matrix::kBlockAxes + 1 - shape.size(), 1), shape);
    bool is_first = true;
    for (const Dim& size : sizes)
      for_each_definer(module_, size,
                       [&](Value definer) { is_first &= definer.region() == &body_ && !definer.node(); });
    const auto known = std::ranges::find(chosen_first_, shape, &std::pair<Dims, Blocks>::first);
    if (known != chosen_first_.end()) return known->second;

    const auto add = [&](Node node, Type type) {
      node.parent = is_first ? &body_ : &region;
      node.source = matmul.source;
      Node* added = (is_first ? first_nodes_ : region.nodes).emplace_back(module_.new_node(std::move(node)));
      return module_.add_result(*added, std::move(type));
    };
    const Value choice = add({.op = Op::library, .dims = sizes, .text = std::string(matrix::kChooseBlocks)},
                             Type::tensor(DType::i64, {2 * matrix::kBlockAxes}));
    const auto read = [&](int64_t axis, int64_t offset, const char* name) -> Dim {
      if (sizes[axis] == 1) return 1;
      const Range range{0, std::max<int64_t>(sizes[axis].range().high, 1)};
      const Dim symbol = module_.dims.symbol(range, name + std::to_string(axis));
      return symbol_of(add({.op = Op::read, .operands = {choice}, .dims = {axis + offset}}, Type::scalar(symbol)));
    };
    Blocks blocks;
    for (int64_t axis = std::ssize(sizes) - std::ssize(shape); axis < matrix::kBlockAxes; ++axis) {
      blocks.extents.push_back(read(axis, 0, "block"));
      blocks.counts.push_back(read(axis, matrix::kBlockAxes, "blocks"));
    }
    if (is_first) chosen_first_.emplace_back(shape, blocks);
    return blocks;
  }

  Module& module_;
  Region& body_;
  Users users_;
  Replacements replacements_;
  std::vector<Node*> first_nodes_;
  std::vector<std::pair<Dims, Blocks>> chosen_first_;
};

}  // namespace

void block_rows(Module& module) {
  for (const IrFunction& function : module.functions) RowBlocker(module, *function.body).run();
}

}  // namespace pliant
